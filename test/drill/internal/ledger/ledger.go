// Package ledger is the file in which the drill's servers note what they do. It outlives them and deduplicates nothing.
package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Kind is what a note reports.
type Kind string

// The steps of an attempt, in order. One that is replayed or refused has only the first and the last.
const (
	Received Kind = "received"
	Started  Kind = "started"
	Reached  Kind = "reached"  // the detail is the number of a phase of the work
	Effect   Kind = "effect"   // a charge was sent; the detail is its downstream key
	Finished Kind = "finished" // the detail is how the work ended
	Replied  Kind = "replied"
)

// Parcel is the carrier's note of a booking, which may come after its attempt has ended. The detail is the parcel's number.
const Parcel Kind = "parcel"

// Trouble that a server noticed.
const (
	WriteDelayed Kind = "delayed" // the attempt's last write goes on in the background
	WriteEnded   Kind = "written"
	Paused       Kind = "paused"  // the process did not run; the detail is for how long
	LossNoticed  Kind = "noticed" // the store found that Redis had lost data
	LossAlerted  Kind = "alerted" // the guard reported a loss, whichever server found it
)

// Note is one line of the ledger.
type Note struct {
	Kind            Kind
	Server, Attempt int
	At              time.Time
	Detail          string
}

// lineBytes divides a page, so kill -9 cannot tear a line.
const lineBytes = 128

// Writer appends one server's notes. Several processes may share a file.
type Writer struct {
	file   *os.File
	server int
}

// Open creates the ledger at path, or joins it.
func Open(path string, server int) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return &Writer{file, server}, err
}

// Note returns once the kernel has the note. It ends the process if it cannot, since a gap could hide a second run.
func (w *Writer) Note(kind Kind, attempt int, detail string) {
	line := bytes.Repeat([]byte{' '}, lineBytes)
	line[lineBytes-1] = '\n'
	text := fmt.Appendf(line[:0], "%s %d %d %d %s", kind, w.server, attempt, time.Now().UnixNano(), detail)
	if _, err := w.file.Write(line); err != nil || len(text) >= lineBytes {
		fmt.Fprintf(os.Stderr, "cannot note %q: %v\n", text, err)
		os.Exit(1)
	}
}

// Read hands each note to visit, in the order of writing.
func Read(path string, visit func(Note)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) < 4 {
			return fmt.Errorf("the ledger has a short line: %q", lines.Text())
		}
		server, badServer := strconv.Atoi(fields[1])
		attempt, badAttempt := strconv.Atoi(fields[2])
		at, badTime := strconv.ParseInt(fields[3], 10, 64)
		if err := errors.Join(badServer, badAttempt, badTime); err != nil {
			return err
		}
		visit(Note{Kind(fields[0]), server, attempt, time.Unix(0, at), strings.Join(fields[4:], " ")})
	}
	return lines.Err()
}
