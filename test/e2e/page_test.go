//go:build linux && e2e

package e2e

import (
	"fmt"
	"html"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// open has gpuboard write a page, and opens it.
func (b *browser) open(args ...string) {
	b.Helper()
	b.output(append([]string{gpuboard}, append(args, "--html", "page.html")...)...)
	b.do(chromedp.Navigate("file://" + b.Path("page.html")))
	b.comesTrue("window.views")
}

func (b *browser) openDemo() {
	b.output(gpuboard, "demo", "--logdir=demo")
	b.open("report", "demo")
}

func (b *browser) wasQuiet() {
	b.Helper()
	complaints, requests := b.heard()
	logtest.Equal(b, "complaints", complaints, nil)
	logtest.Equal(b, "requests", requests, []string{"file://" + b.Path("page.html")})
}

func (b *browser) says(texts ...string) {
	b.Helper()
	page := evaluate[string](b, "document.body.innerText")
	for _, text := range texts {
		if !strings.Contains(page, text) {
			b.Errorf("the page lacks %q:\n%s", text, page)
		}
	}
}

func (b *browser) hasCharts(titles ...string) {
	b.Helper()
	logtest.Equal(b, "charts", evaluate[[]string](b, `views.at(-1).job.plots.map(plot => plot.title)`), titles)
}

// showsSpan waits until every plot of the page shows these seconds, within a pixel of a phone.
func (b *browser) showsSpan(from, to int) {
	b.Helper()
	b.comesTrue(fmt.Sprintf("views.flatMap(v => v.plots).every(u => Math.abs(u.scales.x.min - %d) < 5 && Math.abs(u.scales.x.max - %d) < 5)", from, to))
}

func (b *browser) readsOut(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.comesTrue(fmt.Sprintf("views[0].readout.textContent.includes(%q)", text))
	}
}

// at scrolls to a row of the first timeline, and returns where a time lies in it.
func (b *browser) at(seconds, row int) point {
	return evaluate[point](b, fmt.Sprintf(`(canvas => {
		canvas.scrollIntoView({block: "center"});
		const box = canvas.getBoundingClientRect();
		return {X: box.left + box.width * views[0].zoom.share(%d), Y: box.top + box.height / 2};
	})(views[0].box.querySelectorAll(".row canvas")[%d])`, seconds, row))
}

// onTop returns the middle of an element, which must be in sight and uncovered.
func (b *browser) onTop(selector string) point {
	b.Helper()
	p := evaluate[point](b, fmt.Sprintf(`(box => ({X: box.left + box.width / 2, Y: box.top + box.height / 2}))(document.querySelector(%q).getBoundingClientRect())`, selector))
	b.comesTrue(fmt.Sprintf("document.elementFromPoint(%f, %f)?.closest(%q)", p.X, p.Y, selector))
	return p
}

func (b *browser) scrollTo(selector string) {
	evaluate[bool](b, fmt.Sprintf(`document.querySelector(%q).scrollIntoView({block: "center"}), true`, selector))
}

func (b *browser) drag(from, to int) {
	start, end := b.at(from, 0), b.at(to, 0)
	b.do(chromedp.DragAndDropXY(start.X, start.Y, end.X, end.Y))
}

func TestThePageByMouse(t *testing.T) {
	b := newMachine(t).browser()
	b.onDesktop()
	b.openDemo()
	b.onTop(".findings li:nth-child(3)")
	b.hasCharts("train/loss", "GPU load", "GPU power", "GPU memory", "Host CPU")
	p := b.at(145, 3)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, p.X, p.Y))
	b.readsOut("2m2", "step 450", "phase checkpoint, train.py:88 in save_state", "GPU 3: waiting 100%", "GPU load 8")
	b.drag(200, 400)
	b.showsSpan(200, 400)
	b.do(chromedp.Click(`[data-finding="1"]`))
	b.showsSpan(529-35, 599+35)
	b.keep("demo.pdf", chromedp.PrintToPDF())
	b.looksRight("demo")
}

func TestThePageByTouch(t *testing.T) {
	b := newMachine(t).browser()
	b.onPhone()
	b.openDemo()
	b.onTop(".findings li b")
	b.keep("first-screen.png", chromedp.CaptureScreenshot())
	b.tap(b.at(145, 3))
	b.readsOut("GPU 3: waiting 100%", "save_state")

	b.swipe(stroke{b.at(200, 0), b.at(600, 0)})
	b.showsSpan(200, 600)
	b.swipe(stroke{b.at(350, 0), b.at(300, 0)}, stroke{b.at(450, 0), b.at(500, 0)})
	b.showsSpan(300, 500)
	b.tap(b.onTop("[data-action=later]"))
	b.showsSpan(400, 600)

	before := evaluate[float64](b, "scrollY")
	b.swipe(stroke{point{200, 600}, point{205, 300}})
	b.comesTrue(fmt.Sprintf("scrollY > %f + 200", before))
	b.showsSpan(400, 600)
	b.keep("zoomed.png", chromedp.CaptureScreenshot())
	b.until("the whole run", func() bool { // a tap only stops a page that still glides
		b.tap(b.onTop("[data-action=all]"))
		return evaluate[bool](b, "views[0].zoom.isWhole")
	})
	b.wasQuiet()
}

func TestThePageByKeyboard(t *testing.T) {
	b := newMachine(t).browser()
	b.onDesktop()
	b.openDemo()
	b.tabTo(`[data-finding="1"]`)
	b.press(kb.Enter)
	b.showsSpan(529-35, 599+35)
	b.hasFocus(".charts")
	b.onTop("[data-action=all]")
	b.press(kb.Escape)
	b.showsSpan(0, 960)
	b.press(kb.Home + kb.ArrowRight + kb.ArrowDown + kb.ArrowDown)
	b.readsOut("19s in", "GPU 2: startup 100%", "GPU power ")
	b.press("+")
	b.showsSpan(10, 490)
	b.press(kb.End)
	b.showsSpan(480, 960)
	b.keep("keyboard.png", chromedp.CaptureScreenshot())
	b.tabTo("[data-action=all]")
	b.press(kb.Enter)
	b.showsSpan(0, 960)
	b.wasQuiet()
}

// ticksAreDistinct is true if each axis has at least two labels, all different, and with a unit where there is one.
const ticksAreDistinct = `views[0].charts.every(({u, plot}) => u.axes.every((axis, i) => {
	const labels = axis._values.filter(Boolean), unit = i == 0 ? /\d[dhms]$/ : new RegExp(plot.unit + "$");
	return labels.length >= 2 && new Set(labels).size == labels.length && labels.every(label => unit.test(label));
}))`

func TestTicksAtEveryZoom(t *testing.T) {
	b := newMachine(t).browser()
	b.onPhone()
	b.openDemo()
	b.do(chromedp.Focus(".charts"))
	for range 10 {
		b.comesTrue(ticksAreDistinct)
		b.press("+")
	}
}

func TestComparedJobsShareTheirScales(t *testing.T) {
	b := newMachine(t).browser()
	const odd = `<img src=x>&"`
	b.onDesktop()
	b.importLog("before", 1, 600, func(int) string { return "90, 300" })
	b.importLog(odd, 1, 300, func(int) string { return "60, 100" })
	b.open("compare", "before", odd)
	logtest.Equal(t, "the title", evaluate[string](b, `document.querySelector("h1").textContent`), odd+" against before")
	b.comesTrue("views[0].box.offsetTop == views[1].box.offsetTop")
	b.comesTrue("views.every(v => v.charts.map(chart => chart.u.scales.y.max).join() == '100,300')")
	b.drag(100, 200)
	b.showsSpan(100, 200)
	b.looksRight("compare")
}

// A notebook shows the page in a frame, which has no width at first.
func TestThePageInAFrameThatIsShownLater(t *testing.T) {
	b := newMachine(t).browser()
	b.openDemo()
	b.write("frame.html", `<iframe hidden width=600 height=600 srcdoc="`+html.EscapeString(b.File("page.html"))+`"></iframe>`)
	b.do(chromedp.Navigate("file://" + b.Path("frame.html")))
	b.comesTrue(`frames[0].views && !(document.querySelector("iframe").hidden = false)`)
	b.comesTrue(`frames[0].views[0].plots.every(u => u.bbox.width > 400) && frames[0].document.querySelector(".row canvas").width > 400`)
}

func TestTheFlameGraphZoomsByTouchAndKeys(t *testing.T) {
	b := newMachine(t).browser()
	b.onPhone()
	b.openDemo()
	b.scrollTo(".flame")
	b.tap(b.onTop(".flame button"))
	b.comesTrue(`document.querySelector(".flame button").offsetWidth > 300 && document.querySelector(".flame-text").textContent.includes("train.py")`)
	b.press(kb.Enter)
	b.comesTrue(`document.querySelector(".flame button").offsetWidth < 300`)
	b.tabTo(".flame button")
	b.wasQuiet()
}
