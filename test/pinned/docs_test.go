package pinned

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// These tests hold the manual to the pinned listings, which other tests hold to the code.

const root = "../../"

var (
	fencePattern   = regexp.MustCompile("(?ms)^```.*?^```$")
	codePattern    = regexp.MustCompile("`[^`\n]+`")
	namePattern    = regexp.MustCompile(`[\w-]+`)
	linkPattern    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation    = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its blocks of code.
func prose(t *testing.T, path string) string {
	return fencePattern.ReplaceAllString(read(t, path), "")
}

// namesIn returns the names that a text sets as code.
func namesIn(text string) []string {
	return namePattern.FindAllString(strings.Join(codePattern.FindAllString(text, -1), " "), -1)
}

// section returns the text from the first heading of the second level that has a word, up to the next.
func section(page, word string) string {
	for _, text := range strings.Split(page, "\n## ")[1:] {
		if heading, _, _ := strings.Cut(text, "\n"); slices.Contains(strings.Fields(heading), word) {
			return text
		}
	}
	return ""
}

func TestTheManualHasEachFlagUnderItsCommand(t *testing.T) {
	page := prose(t, root+"docs/commands.md")
	var flags []string
	for line := range strings.Lines(read(t, root+"cmd/gpuboard/testdata/flags.txt")) {
		fields := strings.Fields(line)
		command, flag := fields[0], fields[1]
		flags = append(flags, flag)
		if !slices.Contains(namesIn(section(page, command)), flag) {
			t.Errorf("docs/commands.md lacks %s under %q", flag, command)
		}
	}
	for _, name := range namesIn(page) {
		if strings.HasPrefix(name, "--") && name != "--" && !slices.Contains(flags, name) {
			t.Errorf("docs/commands.md has %s, which no command takes", name)
		}
	}
}

func TestTheManualListsTheKindsOfFinding(t *testing.T) {
	var listed []string
	table, _, _ := strings.Cut(section(prose(t, root+"docs/report.md"), "Findings"), "\n### ")
	for line := range strings.Lines(table) {
		if cells := strings.Split(line, "|"); len(cells) > 2 {
			listed = append(listed, namesIn(cells[1])...)
		}
	}
	slices.Sort(listed)
	logtest.Equal(t, "the kinds in docs/report.md", listed, slices.Sorted(slices.Values(analysis.Kinds)))
}

func TestTheManualHasEachJSONKey(t *testing.T) {
	for command, pages := range map[string][]string{
		"report":  {"report.md", "budget.md", "efficiency.md", "why.md"},
		"compare": {"compare.md", "report.md", "efficiency.md"},
	} {
		var names []string
		for _, page := range pages {
			names = append(names, namesIn(prose(t, root+"docs/"+page))...)
		}
		for line := range strings.Lines(read(t, "testdata/json.txt")) {
			fields := strings.Fields(line)
			if fields[0] != command {
				continue
			}
			for _, key := range namePattern.FindAllString(fields[1], -1) {
				if !slices.Contains(names, key) {
					t.Errorf("none of %v has %q, of %s's %s", pages, key, command, fields[1])
				}
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range headingPattern.FindAllStringSubmatch(page, -1) {
		name := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(root + "docs/*.md")
	logtest.Must(t, err)
	for _, page := range append(pages, root+"README.md", root+"CHANGELOG.md") {
		for _, link := range linkPattern.FindAllStringSubmatch(codePattern.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			path, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link[1], err)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, target)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, link[1])
			}
		}
	}
}

func TestTheReadmeLinksToEachPage(t *testing.T) {
	pages, err := filepath.Glob(root + "docs/*.md")
	logtest.Must(t, err)
	readme := read(t, root+"README.md")
	for _, page := range pages {
		if !strings.Contains(readme, "](docs/"+filepath.Base(page)+")") {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}
