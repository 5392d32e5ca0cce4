// Package ansi removes a terminal's escape sequences, such as colours, from other programs' output.
package ansi

import (
	"bytes"
	"strings"
)

const escape, bell = '\x1b', '\a'

// Strip returns text without its escape sequences.
func Strip(text string) string {
	if strings.IndexByte(text, escape) < 0 {
		return text
	}
	return string(AppendStripped(nil, []byte(text)))
}

// AppendStripped appends text to buf, without its escape sequences.
func AppendStripped(buf, text []byte) []byte {
	for {
		before, after, found := bytes.Cut(text, []byte{escape})
		buf = append(buf, before...)
		if !found {
			return buf
		}
		text = skipSequence(after)
	}
}

// skipSequence takes what follows an escape byte, and returns what follows the sequence.
// The byte ranges are ECMA-48's. A sequence that is cut short ends at the first byte that does not fit.
func skipSequence(text []byte) []byte {
	lastParameter := byte('/') // as in "ESC ( B"
	switch {
	case bytes.HasPrefix(text, []byte("[")):
		text, lastParameter = text[1:], '?'
	case bytes.HasPrefix(text, []byte("]")): // a title or a link, which a bell or "ESC \" ends
		if end := bytes.IndexAny(text, "\a\x1b\n"); end >= 0 {
			return bytes.TrimPrefix(text[end:], []byte{bell})
		}
	}
	for len(text) > 0 && ' ' <= text[0] && text[0] <= lastParameter {
		text = text[1:]
	}
	if len(text) > 0 && lastParameter < text[0] && text[0] <= '~' {
		text = text[1:]
	}
	return text
}
