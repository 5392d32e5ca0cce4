//go:build linux && e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

var screenshots = flag.String("screenshots", "", "keep pictures of the pages in this `directory`")

// A browser is a tab of a real Chromium, which can reach nothing but loopback.
type browser struct {
	*machine
	tab context.Context

	mu                   sync.Mutex
	complaints, requests []string
}

func (m *machine) browser() *browser {
	b := &browser{machine: m}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.Flag("disable-3d-apis", true), chromedp.WindowSize(1200, 1000),
		chromedp.ExecPath(filepath.Join(testbed.Tool(m, "browser"), "chromium")), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	process, end := chromedp.NewExecAllocator(context.Background(), options...)
	m.Cleanup(end)
	b.tab, end = chromedp.NewContext(process, chromedp.WithListener(b.hear))
	m.Cleanup(end)
	return b
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, e.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		b.complaints = append(b.complaints, "a call of the console")
	case *cdplog.EventEntryAdded:
		b.complaints = append(b.complaints, e.Entry.Text)
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") {
			b.requests = append(b.requests, e.Request.URL)
		}
	}
}

// heard returns what has come since the last call.
func (b *browser) heard() (complaints, requests []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	complaints, requests, b.complaints, b.requests = b.complaints, b.requests, nil, nil
	return complaints, requests
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	must(b, chromedp.Do(b.tab, actions...))
}

func evaluate[T any](b *browser, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](expression))
	must(b, err)
	return value
}

func (b *browser) comesTrue(expression string) {
	b.Helper()
	b.until(expression, func() bool { return evaluate[bool](b, "Boolean("+expression+")") })
}

func (b *browser) prefers(scheme string) {
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	must(b, err)
}

func (b *browser) keep(name string, take chromedp.Action[[]byte]) {
	if *screenshots != "" {
		data, err := chromedp.Run(b.tab, take)
		must(b, err)
		must(b, os.WriteFile(filepath.Join(*screenshots, name), data, 0o600))
	}
}

func (b *browser) screenshot(name string) { b.keep(name+".png", chromedp.FullScreenshot(100)) }

func (b *browser) onDesktop() { b.do(chromedp.EmulateViewport(1280, 720)) }

func (b *browser) onPhone() {
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// nothingIsCutOff is true if no text reaches beyond a phone's width. A flame graph shortens its own.
const nothingIsCutOff = `document.documentElement.scrollWidth <= 360 &&
	[...document.querySelectorAll("p, h1, h2, h3, th, td, b, .mark span")].every(e => e.getBoundingClientRect().right <= 360 && e.scrollWidth <= e.clientWidth + 1)`

// looksRight ends the test of a page: it fits a phone, and has neither complained nor used the network.
func (b *browser) looksRight(name string) {
	b.Helper()
	b.keepBothWidths(name)
	b.wasQuiet()
}

// keepBothWidths looks at a page in light on a desktop, and then in dark on a phone.
func (b *browser) keepBothWidths(name string) {
	b.Helper()
	const isDrawn = "views.every(v => [0, v.plots[0].width].includes(v.box.clientWidth))"
	b.prefers("light")
	b.onDesktop()
	b.comesTrue(isDrawn)
	b.screenshot(name)
	b.prefers("dark")
	b.onPhone()
	b.comesTrue(isDrawn + " && " + nothingIsCutOff)
	b.screenshot(name + "-phone")
}

func (b *browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

// tabTo presses the tab key until an element has the focus.
func (b *browser) tabTo(selector string) {
	b.Helper()
	for range 100 {
		if b.press(kb.Tab); evaluate[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
			break
		}
	}
	b.hasFocus(selector)
}

// hasFocus waits for a focus that can be seen.
func (b *browser) hasFocus(selector string) {
	b.Helper()
	b.comesTrue(fmt.Sprintf(`document.activeElement.matches(%q) && getComputedStyle(document.activeElement).outlineStyle == "solid"`, selector))
}

// A point is in the window, in CSS pixels.
type point struct{ X, Y float64 }

// A stroke is the way of one finger.
type stroke struct{ from, to point }

func (b *browser) tap(p point) { b.swipe(stroke{p, p}) }

// swipe moves some fingers at once.
func (b *browser) swipe(strokes ...stroke) {
	const moves = 8
	touch := func(kind input.DispatchTouchEventType, strokes []stroke, share float64) {
		fingers := []*input.TouchPoint{}
		for _, s := range strokes {
			fingers = append(fingers, &input.TouchPoint{X: s.from.X + share*(s.to.X-s.from.X), Y: s.from.Y + share*(s.to.Y-s.from.Y)})
		}
		_, err := chromedp.Call(b.tab, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: fingers})
		must(b, err)
	}
	touch(input.DispatchTouchEventTypeTouchStart, strokes, 0)
	for i := 1; i <= moves && strokes[0].from != strokes[0].to; i++ {
		touch(input.DispatchTouchEventTypeTouchMove, strokes, float64(i)/moves)
	}
	touch(input.DispatchTouchEventTypeTouchEnd, nil, 1)
}
