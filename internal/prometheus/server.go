package prometheus

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// What a client may take.
const (
	maxClients     = 16 // at once; the next takes the place of the oldest
	maxRequestSize = 16 << 10
	clientLimit    = 10 * time.Second
)

// ParseAddress takes "9400", ":9400" or "host:9400". A bare port means loopback.
func ParseAddress(text string) (string, error) {
	address := text
	if !strings.Contains(text, ":") {
		address = "127.0.0.1:" + text
	}
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", fmt.Errorf("%q is no address: give a port such as 9835, or 0.0.0.0:9835 for every interface", text)
	}
	return address, nil
}

// Server returns one that answers requests for /metrics.
func (e *Exporter) Server() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = w.Write(e.Page()) // a client that has gone needs no answer
	})
	server := &http.Server{
		Handler: mux, ReadTimeout: clientLimit, WriteTimeout: clientLimit, MaxHeaderBytes: maxRequestSize,
		ConnState: dropOldest(), ErrorLog: log.New(io.Discard, "", 0), // stderr is the job's
	}
	server.SetKeepAlivesEnabled(false)
	return server
}

// dropOldest bounds the connections, in a way that lets no idle client lock Prometheus out.
func dropOldest() func(net.Conn, http.ConnState) {
	var clients [maxClients]net.Conn
	next := 0
	return func(c net.Conn, state http.ConnState) {
		if state != http.StateNew { // which only the goroutine that accepts reports
			return
		}
		if oldest := clients[next]; oldest != nil {
			_ = oldest.Close()
		}
		clients[next], next = c, (next+1)%maxClients
	}
}
