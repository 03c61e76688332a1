package bench_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

// load is one burst of requests, each on a kept connection and with a key from keys.
type load struct {
	addr, body  string
	connections int
	duration    time.Duration
	// keys writes the nth request's key, and reports false to end the burst early.
	keys func(n int64, key []byte) bool
}

// keySpace returns keys that look like UUIDs and repeat after period.
func keySpace(period int64) func(int64, []byte) bool {
	prefix := uuid.NewString()[:24]
	return func(n int64, key []byte) bool {
		copy(key, prefix+"000000000000")
		digits := strconv.AppendInt(make([]byte, 0, 12), n%period, 16)
		copy(key[36-len(digits):], digits)
		return true
	}
}

func newKeys() func(int64, []byte) bool { return keySpace(1 << 47) }

// run returns each request's latency, in order of size, and the time that all took.
// It speaks just enough HTTP, so as to leave the processors to the servers.
func (l load) run() (latencies []time.Duration, elapsed time.Duration, err error) {
	head := "POST / HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\nContent-Length: " + strconv.Itoa(len(l.body)) + "\r\nIdempotency-Key: "
	conns := make([]net.Conn, l.connections)
	for i := range conns {
		if conns[i], err = net.Dial("tcp", l.addr); err != nil {
			return nil, 0, err
		}
		defer conns[i].Close()
		_ = conns[i].SetDeadline(time.Now().Add(l.duration + time.Minute))
	}

	var (
		sent atomic.Int64
		mu   sync.Mutex
		all  sync.WaitGroup
	)
	began := time.Now()
	for _, conn := range conns {
		all.Go(func() {
			request, reader := []byte(head+uuid.Nil.String()+"\r\n\r\n"+l.body), bufio.NewReader(conn)
			var own []time.Duration
			var failed error
			for at := time.Now(); failed == nil && (own == nil || at.Sub(began) < l.duration) && l.keys(sent.Add(1)-1, request[len(head):]); {
				if _, failed = conn.Write(request); failed == nil {
					failed = readResponse(reader)
				}
				now := time.Now()
				own, at = append(own, now.Sub(at)), now
			}
			mu.Lock()
			defer mu.Unlock()
			if latencies = append(latencies, own...); failed != nil {
				err = failed
			}
		})
	}
	all.Wait()
	elapsed = time.Since(began)
	slices.Sort(latencies)
	return latencies, elapsed, err
}

func timings(latencies []time.Duration, elapsed time.Duration) sample {
	n := len(latencies)
	return sample{"rate": float64(n) / elapsed.Seconds(), "p50": milliseconds(latencies[n/2]), "p99": milliseconds(latencies[n*99/100])}
}

// readResponse fails on anything but status 200 with data and no errors.
func readResponse(r *bufio.Reader) error {
	line, err := r.ReadSlice('\n')
	if err != nil || !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
		return errors.Join(err, fmt.Errorf("the status is %q", line))
	}
	length := -1
	for len(line) > 2 {
		if line, err = r.ReadSlice('\n'); err != nil {
			return err
		}
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
	}
	if start, _ := r.Peek(24); !bytes.Contains(start, []byte(`{"data":{"`)) {
		return fmt.Errorf("the body starts with %q", start)
	}
	if length < 0 {
		_, err = io.Copy(io.Discard, httputil.NewChunkedReader(r))
		length = len("\r\n")
	}
	_, discarded := r.Discard(length)
	return errors.Join(err, discarded)
}
