package linearizable_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/store"
)

const ids, clients, callsEach = 40, 8, 8

type method int

const (
	create method = iota
	swap
	get
)

// call is an operation's input. Its output is what the id holds afterwards, or "" if that is nothing.
type call struct {
	method     method
	old, value string
}

// register is the store's contract for one id that does not expire.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		held, c := state.(string), input.(call)
		if c.method == create && held == "" || c.method == swap && held == c.old {
			held = c.value
		}
		return output == held, held
	},
}

func (c call) on(ctx context.Context, s store.Store, id string) ([]byte, error) {
	switch c.method {
	case create:
		return s.Create(ctx, id, []byte(c.value), time.Hour)
	case swap:
		return s.Swap(ctx, id, []byte(c.old), []byte(c.value), time.Hour)
	default:
		entry, err := s.Get(ctx, id)
		return entry.Value, err
	}
}

// race has the clients, spread over the instances, fight for one id. Every value is written once.
func race(t *testing.T, round int, instances []store.Store) []porcupine.Operation {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	history := make([]porcupine.Operation, clients*callsEach)
	began, start := time.Now(), make(chan struct{})
	var all sync.WaitGroup
	for client := range clients {
		all.Go(func() {
			dice, seen := rand.New(rand.NewPCG(uint64(round), uint64(client))), "nothing"
			<-start
			for i := range callsEach {
				c := call{[]method{create, swap, swap, get}[dice.IntN(4)], seen, fmt.Sprint(client, "-", i)}
				called := time.Since(began)
				holds, err := c.on(ctx, instances[client%len(instances)], fmt.Sprint("id", round))
				history[client*callsEach+i] = porcupine.Operation{
					ClientId: client, Input: c, Call: int64(called), Output: string(holds), Return: int64(time.Since(began)),
				}
				if assert.NoError(t, err) && holds != nil {
					seen = string(holds)
				}
			}
		})
	}
	close(start)
	all.Wait()
	return history
}

// illegalHistories counts the ids whose calls fit no order.
func illegalHistories(t *testing.T, instances ...store.Store) (illegal int) {
	swapsWon := 0
	for round := range ids {
		history := race(t, round, instances)
		if !porcupine.CheckOperations(register, history) {
			illegal++
		}
		for _, op := range history {
			if c := op.Input.(call); c.method == swap && op.Output == c.value {
				swapsWon++
			}
		}
	}
	require.Positive(t, swapsWon)
	return illegal
}
