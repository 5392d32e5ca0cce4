package render

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gpuboard/gpuboard/internal/gpu"
)

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

// sentence closes a text with a full stop, unless it has one or is empty.
func sentence(text string) string {
	if text == "" || strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}

// verb gives a subject with the form of its verb for n.
func verb(subject string, n int, singular, plural string) string {
	if n == 1 {
		return subject + " " + singular
	}
	return subject + " " + plural
}

// list gives "a", "a and b" or "a, b and c".
func list(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func capital(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

func howOften(n int) string {
	if n <= 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

// gpuPhrase gives "GPU 0" or "GPUs 1-7".
func gpuPhrase(ids []gpu.ID) string {
	if len(ids) == 1 {
		return "GPU " + ids[0].Label()
	}
	var indices []int
	for _, id := range ids {
		indices = append(indices, id.GPU)
	}
	return gpu.Phrase(indices)
}
