package guard

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

const (
	// censusID names the entry that holds the latest census. While turnID exists, no instance begins another.
	censusID = "memory:census"
	turnID   = censusID + ":turn"

	censusLife = 24 * time.Hour
	// censusRest is the pause after a census, as a multiple of the time that it took. It bounds the store's share of work.
	censusRest = 5
	// censusPageTimeout is more than a store call gets, since a page of a plain scan holds many answers.
	censusPageTimeout = 30 * time.Second
)

var errTurnLost = errors.New("the census stalled, and another instance has taken it over")

// Census counts the keys of the whole store whose outcome is unknown.
type Census struct {
	// Hold counts those that wait for an operator, and Rerun those that a retry would run again.
	Hold, Rerun int
	// Taken is when the count ended. It is zero if there has been none.
	Taken time.Time
}

// Census returns the latest count, which all instances share through the store. If the next is due and no other
// instance has begun it, Census takes it first. One is due after half a lease, or five times as long as the last took
// if that is more, so it is cheap to call often. After an error the result is still the latest that could be read.
// Taking a census also reports [OutcomeStoreLost], if the store has lost records.
func (ad Admin) Census(ctx context.Context) (Census, error) {
	turn := censusTurn{guard: ad.guard, token: []byte(rand.Text())}
	won, err := turn.take()
	if won {
		// A loss takes the unknown keys with it. Asking for the memory reports that, even while no keyed call arrives.
		_, memoryErr := ad.Memory(ctx)
		err = errors.Join(memoryErr, ad.takeCensus(ctx, &turn))
	}
	latest, readErr := ad.latestCensus()
	return latest, errors.Join(err, readErr)
}

func (ad Admin) latestCensus() (c Census, err error) {
	entry, err := ad.guard.config.Store.Get(ad.guard.records.context(), censusID)
	if err != nil || entry.Value == nil {
		return c, err
	}
	if _, err := fmt.Sscan(string(entry.Value), &c.Hold, &c.Rerun); err != nil {
		return Census{}, fmt.Errorf("the entry %q is damaged: %w", censusID, err)
	}
	c.Taken = time.Now().Add(entry.TTL - censusLife)
	return c, nil
}

func (ad Admin) takeCensus(ctx context.Context, turn *censusTurn) error {
	began, reruns := time.Now(), map[string]bool{} // by id, since a record may come twice
	for page, more := (Page{}), true; more; more = page.Next != "" {
		timed, cancel := context.WithTimeout(ctx, censusPageTimeout)
		var err error
		page, err = ad.Unsettled(timed, page.Next)
		if cancel(); err == nil && time.Since(turn.held) > turn.least()/2 {
			err = turn.hold(0)
		}
		if err != nil {
			return err
		}
		for _, r := range page.Records {
			if r.State == Unknown {
				reruns[r.RecordID] = r.Rerun
			}
		}
	}
	if err := turn.hold(censusRest * time.Since(began)); err != nil {
		return err
	}

	count := map[bool]int{}
	for _, rerun := range reruns {
		count[rerun]++
	}
	// The token makes each census's bytes new, so that writing an equal count still renews its time.
	records, value := ad.guard.config.Store, fmt.Appendf(nil, "%d %d %s", count[false], count[true], turn.token)
	holds, err := records.Create(ad.guard.records.context(), censusID, value, censusLife)
	if err == nil && !bytes.Equal(holds, value) {
		_, err = records.Swap(ad.guard.records.context(), censusID, holds, value, censusLife)
	}
	return err
}

// censusTurn is one instance's right to take the census. Its calls go straight to the store, because a failure that
// went through access would make keyed calls wait for the store to recover.
type censusTurn struct {
	guard *Guard
	token []byte
	held  time.Time
}

func (t *censusTurn) least() time.Duration { return t.guard.config.Lease / 2 }

// take reads before it writes, since nearly every call finds the turn taken.
func (t *censusTurn) take() (bool, error) {
	records := t.guard.config.Store
	if entry, err := records.Get(t.guard.records.context(), turnID); err != nil || entry.Value != nil {
		return false, err
	}
	t.held = time.Now()
	holds, err := records.Create(t.guard.records.context(), turnID, t.token, t.least())
	return err == nil && bytes.Equal(holds, t.token), err
}

// hold keeps the turn for d from now, or for the least time if that is longer.
func (t *censusTurn) hold(d time.Duration) error {
	records, next, ttl := t.guard.config.Store, []byte(rand.Text()), max(d, t.least())
	holds, err := records.Swap(t.guard.records.context(), turnID, t.token, next, ttl)
	if err == nil && holds == nil { // It ran out during a slow page.
		holds, err = records.Create(t.guard.records.context(), turnID, next, ttl)
	}
	if err == nil && !bytes.Equal(holds, next) {
		return errTurnLost
	}
	t.token, t.held = next, time.Now()
	return err
}
