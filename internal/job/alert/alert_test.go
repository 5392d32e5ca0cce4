//go:build linux

package alert

import (
	"bufio"
	"context"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func TestNamesAreOnlyData(t *testing.T) {
	t.Chdir(t.TempDir())
	const message = "$(touch a) `touch b`; 'touch c' \"\x00"
	output, err := run(t.Context(), `printf '%s|%s|' "$GPUBOARD_ALERT_KIND" "$GPUBOARD_ALERT_MESSAGE"; cat >&2`, Alert{"hung", message, []byte("{}")})
	logtest.Must(t, err)
	logtest.Equal(t, "the message", strings.HasPrefix(output, "hung|"+message[:len(message)-1]), true)
	logtest.Equal(t, "stdin", strings.HasSuffix(output, "|{}\n"), true)
	files, _ := os.ReadDir(".")
	logtest.Equal(t, "files", len(files), 0)
}

func TestOutputIsBoundedAndInputNeedNotBeRead(t *testing.T) {
	output, err := run(t.Context(), "head -c 1000000 /dev/zero", Alert{JSON: make([]byte, 1<<20)})
	logtest.Must(t, err)
	logtest.Equal(t, "bytes", len(output), maxOutput)
}

func TestTheBackgroundIsWaitedFor(t *testing.T) {
	output, err := run(t.Context(), "(sleep 0.3; echo late) &", Alert{})
	logtest.Must(t, err)
	logtest.Equal(t, "output", output, "late\n")
}

func TestALateCommandIsKilledWithAllItHasStarted(t *testing.T) {
	for _, ending := range []string{"wait", "exit"} {
		t.Chdir(t.TempDir())
		ctx, cancel := context.WithCancel(t.Context())
		var child int
		go func() {
			defer cancel()
			for ; child == 0; time.Sleep(10 * time.Millisecond) {
				text, _ := os.ReadFile("pid")
				child, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			}
		}()
		_, err := run(ctx, `trap "" TERM; sleep 1000 & echo $! > pid; `+ending, Alert{})
		logtest.Fails(t, err, "canceled")
		if p, alive := host.Find(child); alive {
			<-p.Context(t.Context()).Done()
		}
	}
}

func TestAFailureIsSaidOnce(t *testing.T) {
	r, w, err := os.Pipe()
	logtest.Must(t, err)
	defer r.Close()
	s := NewSender(`echo "no $GPUBOARD_ALERT_KIND"; [ "$GPUBOARD_ALERT_KIND" = c ]`, slog.New(slog.NewTextHandler(w, nil)))
	lines := bufio.NewScanner(r)
	for _, c := range []struct{ kind, said string }{{"a", "failed for a (exit status 1: no a)"}, {"b", ""}, {"c", "--on-alert: no c"}} {
		<-s.Send(Alert{Kind: c.kind})
		if c.said != "" && (!lines.Scan() || !strings.Contains(lines.Text(), c.said)) {
			t.Errorf("it says %q, want %q", lines.Text(), c.said)
		}
	}
	logtest.Equal(t, "busy", s.IsBusy(), false)
}

func TestAnEpisodeIsNewsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Episodes
		for i, c := range []struct {
			after    time.Duration
			episodes string
			want     bool
		}{
			{0, "a", true}, {episodeGap, "a", false}, {episodeGap, "a", false}, {0, "a b", true}, {0, "b", false}, {episodeGap + 1, "a", true},
		} {
			time.Sleep(c.after)
			logtest.Equal(t, "look "+strconv.Itoa(i), s.IsNews(strings.Fields(c.episodes)...), c.want)
		}
	})
}
