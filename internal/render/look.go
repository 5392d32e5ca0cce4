package render

import (
	"fmt"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

// A Look says what a terminal can show.
type Look int

// The looks.
const (
	ASCII   Look = iota // for a log, a pipe or a dumb terminal
	Blocks              // Unicode's blocks and lines, without colour
	Colored             // those, in xterm's 256 colours
)

// letters stand for the parts outside of training, where there is no colour.
var letters = [budget.NumParts]string{budget.Waiting: "W", budget.Paused: "P", budget.Startup: "S", budget.Tail: "T", budget.Unused: "U", budget.Unknown: "?"}

// pick returns the first text for ASCII, and else the second.
func (l Look) pick(ascii, unicode string) string {
	if l == ASCII {
		return ascii
	}
	return unicode
}

// level returns the character for a GPU that worked so many eighths of its time.
func (l Look) level(n int) string {
	return string([]rune(l.pick("__...+++#", "_▁▂▃▄▅▆▇█"))[n])
}

const resetColor = "\x1b[0m"

func foreground(part budget.Part) string {
	return fmt.Sprintf("\x1b[38;5;%dm", picture.Palette[part].Terminal)
}

func background(part budget.Part) string {
	return fmt.Sprintf("\x1b[48;5;%dm", picture.Palette[part].Terminal)
}

// bar draws n characters for a part.
func (l Look) bar(part budget.Part, n int) string {
	bar := strings.Repeat(l.level(eighths), n)
	if l == Colored && n > 0 {
		return foreground(part) + bar + resetColor
	}
	return bar
}
