package page

import (
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

//go:embed *.css *.js js uplot
var files embed.FS

func styles() string { return read("uplot/*.css") + colors() + read("*.css") }

func library() string { return "/*\n" + read("uplot/LICENSE") + "*/\n" + read("uplot/*.js") }

// read joins the embedded files that match a pattern.
func read(pattern string) string {
	var b strings.Builder
	names, _ := fs.Glob(files, pattern) // the patterns are this file's own
	for _, name := range names {
		text, _ := files.ReadFile(name)
		b.Write(text)
		b.WriteByte('\n')
	}
	return b.String()
}

// script joins main.js and the modules that it imports into one, each after those that it needs.
// They share a scope then, so their top-level names must differ.
func script() string {
	imports := regexp.MustCompile(`(?m)^import .*"\./(.+)";\r?\n`)
	var b strings.Builder
	var added []string
	var add func(name string)
	add = func(name string) {
		if slices.Contains(added, name) {
			return
		}
		added = append(added, name)
		text := read("js/" + name)
		for _, match := range imports.FindAllStringSubmatch(text, -1) {
			add(match[1])
		}
		b.WriteString(imports.ReplaceAllString(text, ""))
	}
	add("main.js")
	b.WriteString(read("flame.js"))
	return b.String()
}

// colors gives each part of the budget a variable, and a class that sets --part to that.
func colors() string {
	var light, dark, classes string
	for p, c := range picture.Palette {
		light += fmt.Sprintf("--%v:%v;", budget.Part(p), c.Light)
		dark += fmt.Sprintf("--%v:%v;", budget.Part(p), c.Dark)
		classes += fmt.Sprintf(".%v{--part:var(--%[1]v)}", budget.Part(p))
	}
	return fmt.Sprintf(":root{%s}@media screen and (prefers-color-scheme:dark){:root{%s}}%s\n", light, dark, classes)
}
