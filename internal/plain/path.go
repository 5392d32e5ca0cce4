package plain

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Path names a file for those who are not to learn whose it is: from the first of
// the directories that holds it, or else by its last part. It has forward slashes.
func Path(name string, dirs ...string) string {
	for _, dir := range dirs {
		if relative, err := filepath.Rel(dir, name); err == nil && relative != "." && filepath.IsLocal(relative) {
			name = relative
			break
		}
	}
	name = filepath.ToSlash(name)
	if name == "" || filepath.IsLocal(name) && !namesUser(name) {
		return name
	}
	return lastPart(name)
}

// homes are the usual parents of home directories.
var homes = []string{"home", "Users"}

func namesUser(name string) bool {
	parts := strings.Split(name, "/")
	return slices.ContainsFunc(parts, isUser) || slices.ContainsFunc(parts[:len(parts)-1], isHomes)
}

func isHomes(part string) bool { return slices.Contains(homes, part) }

func isUser(part string) bool {
	home, _ := os.UserHomeDir()
	return part != "" && (part == os.Getenv("USER") || len(home) > 1 && part == filepath.Base(home))
}

// lastPart gives "~" for a directory that bears a user's name.
func lastPart(name string) string {
	name = path.Clean(name)
	if last := path.Base(name); !isUser(last) && !isHomes(path.Base(path.Dir(name))) {
		return last
	}
	return "~"
}

// absolutePath finds the paths in a message, each with the character before it.
var absolutePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[\s"'(=])(/|[A-Z]:\\)[^\s"':;,)]+`) })

// isSystemPath reports whether a path is the same on every machine.
func isSystemPath(name string) bool {
	return slices.ContainsFunc([]string{"/dev/", "/proc/", "/sys/"}, func(dir string) bool { return strings.HasPrefix(name+"/", dir) })
}

// WithoutPaths cuts each absolute path in a message to its last part, except
// those of the kernel's files.
func WithoutPaths(message string) string {
	if home, _ := os.UserHomeDir(); strings.ContainsAny(home, ` "':;,)`) { // these would end the path too soon
		message = strings.ReplaceAll(message, home, "/home/user")
	}
	return absolutePath().ReplaceAllStringFunc(message, func(match string) string {
		before := absolutePath().FindStringSubmatch(match)[1]
		name := match[len(before):]
		if isSystemPath(name) {
			return match
		}
		return before + lastPart(strings.ReplaceAll(name, `\`, "/"))
	})
}

// Paths names directories that are shown side by side, as [Path] does. Those outside
// the working directory keep what tells them apart, and a number if that is private.
func Paths(names ...string) []string {
	cwd, _ := os.Getwd() // without it, there are only last parts
	absolute, common := make([]string, len(names)), ""
	for i, name := range names {
		absolute[i], _ = filepath.Abs(name)
		common = cmp.Or(common, filepath.Dir(absolute[i]))
		for !strings.HasPrefix(absolute[i], common+string(filepath.Separator)) && common != filepath.Dir(common) {
			common = filepath.Dir(common)
		}
	}
	shown := make([]string, len(names))
	for i, name := range absolute {
		shown[i] = Path(name, cwd, common)
		if same := slices.Index(shown[:i], shown[i]); same >= 0 && absolute[same] != name {
			shown[i] += fmt.Sprintf(" (%d)", i+1)
		}
	}
	return shown
}
