package plain

import "testing"

func TestTextStaysText(t *testing.T) {
	for _, tt := range []struct{ got, want string }{
		{Line("a\x1b[2J\nb\xf8\u202e\u009b ü"), "a\ufffd[2J b\ufffd\ufffd\ufffd ü"},
		{Markdown("[x](y)|<b>__a__\n`"), "&#91;x&#93;(y)&#124;&#60;b&#62;&#95;&#95;a&#95;&#95; &#96;"},
		{MarkdownTable([][]string{{"a", "b"}, {"1|", ""}}), "| a | b |\n|---|---|\n| 1&#124; |  |\n"},
		{MarkdownParagraph("# ~a~"), "&#35; &#126;a&#126;"},
		{MarkdownParagraph("12. a"), "12&#46; a"},
		{MarkdownParagraph("12 runs"), "12 runs"},
		{Cell("=1+1"), "'=1+1"},
		{Cell("\t@x"), "'\t@x"},
		{Cell("train/loss"), "train/loss"},
		{Shell("runs/exp-1"), "runs/exp-1"},
		{Shell("it's $(x)"), `'it'\''s $(x)'`},
		{Shell(""), "''"},
	} {
		if tt.got != tt.want {
			t.Errorf("got %q, want %q", tt.got, tt.want)
		}
	}
}

func TestWideCharactersTakeTwoColumnsAndAccentsNone(t *testing.T) {
	for _, tt := range []struct{ got, want string }{
		{Table([][]string{{"模型", "1"}, {"cafe\u0301", "2"}, {"🚀x", "3"}, {"a long last cell"}}), "模型  1\ncafe\u0301  2\n🚀x   3\na long last cell\n"},
		{Head("a模型", 4), "a模"},
		{Head("e\u0301x", 1), "e\u0301"},
		{Tail("模型a", 4), "型a"},
		{Tail("e\u0301x", 1), "x"},
		{Tail("abc", 0), ""},
	} {
		if tt.got != tt.want {
			t.Errorf("got %q, want %q", tt.got, tt.want)
		}
	}
}
