package ansi

import "testing"

func TestStrip(t *testing.T) {
	for text, want := range map[string]string{
		"step 5":                                    "step 5",
		"\x1b[1;36mstep\x1b[0m 5":                   "step 5",
		"\x1b[?25l\x1b[K50%\x1b[A":                  "50%",
		"\x1b7a\x1b(B\x1b[mb\x1b8":                  "ab",
		"\x1b]0;a title\astep 5":                    "step 5",
		"\x1b]8;;file:///a\x1b\\a.py\x1b]8;;\x1b\\": "a.py",
		"cut short\x1b[1;3":                         "cut short",
		"a\x1b[1\nb\x1b]0;c\nd":                     "a\nb\nd",
		"\x1bé\x1b":                                 "é",
	} {
		if got := Strip(text); got != want {
			t.Errorf("Strip(%q) = %q, want %q", text, got, want)
		}
	}
}
