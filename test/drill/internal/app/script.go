package app

import (
	"fmt"
	"net/http"
	"time"
)

// ScriptHeader carries a [Script] as JSON. It is no part of the fingerprint, so attempts of one request may differ.
const ScriptHeader = "Drill-Script"

// Phase is a part of the work, in which it can be held.
type Phase int

// The phases, in order. Work that only charges has Before, Charging and After.
const (
	Before        Phase = iota
	InTransaction       // the row is written, and not committed
	Charging
	Booking // the request is on its way to the carrier
	Booked  // the carrier has answered, and the step has not recorded that
	After
	Phases // how many there are
)

func (p Phase) String() string {
	return [...]string{"Before any effect", "In the transaction", "Charging", "Booking", "Just booked", "After the effects"}[p]
}

// Ending is how work ends. It is the first word of the work's answer or error.
type Ending string

// The endings. Only Cancelled is never scripted.
const (
	Answered  Ending = "answered"
	Failed    Ending = "failed" // after its effect
	NoEffect  Ending = "declined"
	Cancelled Ending = "cancelled"
)

// Script says who is calling, and what the work does if this attempt runs it.
type Script struct {
	Attempt int
	Scope   string
	Key     int
	Rerun   bool
	Ending  Ending

	// In the phase SlowIn the work sleeps for Sleep, and then waits for a reply from the URL Gate, if there is one.
	SlowIn Phase
	Sleep  time.Duration
	Gate   string
}

// Linger spends a phase as scripted.
func (s *Script) Linger(phase Phase) {
	if s.SlowIn != phase {
		return
	}
	time.Sleep(s.Sleep)
	if s.Gate != "" {
		if response, err := http.Get(s.Gate); err == nil {
			response.Body.Close()
		}
	}
}

// Text is what the work returns. It names the attempt, so that no two runs agree, except that an answer under RERUN
// is a receipt that derives from the effects, as a payment processor's would.
func (s *Script) Text(ending Ending, receipt string) string {
	if s.Rerun && ending == Answered {
		return fmt.Sprintf("%s %s %d %s", ending, s.Scope, s.Key, receipt)
	}
	return fmt.Sprintf("%s %s %d %d", ending, s.Scope, s.Key, s.Attempt)
}
