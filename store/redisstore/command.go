package redisstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gqlonce/gqlonce/store"
)

type kind int

const (
	get kind = iota
	create
	swap
)

// command is one store call.
type command struct {
	kind       kind
	key        string
	old, value []byte
	ttl        time.Duration
	expect     int // the size of the large value that a get is to read whole
}

// size is how many bytes of values the command is known to move.
func (c *command) size() int { return len(c.old) + len(c.value) + c.expect }

// call is one sending of a command, with its result.
type call struct {
	command
	asking bool  // it follows an ASK redirect
	source bool  // the server may lack the script
	denied error // why this create may not write; it reads instead

	cmd            *redis.Cmd
	index, sharers int // a write is one of those that share cmd
	entry          store.Entry
	withheld       int // the size of a value that was too large for the reply
	err            error
	// wrote says that the server holds the call's value; unsure that it may, now or later.
	wrote, unsure bool
}

func (c *call) reads() bool { return c.kind == get || c.denied != nil }

// queue puts calls in a pipeline, and reports whether any writes. refusal turns creates into reads.
// memory is the last arguments of each script that writes.
func queue(ctx context.Context, pipe redis.Pipeliner, calls []*call, refusal error, sharded bool, memory []any) (writes bool) {
	creates, swaps := make([]*call, 0, 32), make([]*call, 0, 32)
	for _, c := range calls {
		if c.kind == create && c.denied == nil {
			c.denied = refusal
		}
		if c.asking {
			pipe.Do(ctx, "asking")
		}
		switch writes = writes || !c.reads(); {
		case c.reads():
			args := append(getScript.call(c.source, 1, 2), c.key)
			if c.expect > 0 {
				args = append(args, "whole")
			}
			c.cmd = pipe.Do(ctx, args...)
		case sharded:
			queueWrites(ctx, pipe, memory, c)
		case c.kind == create:
			creates = append(creates, c)
		default:
			swaps = append(swaps, c)
		}
	}
	queueWrites(ctx, pipe, memory, creates...)
	queueWrites(ctx, pipe, memory, swaps...)
	return writes
}

// queueWrites gives writes of one kind to one script.
func queueWrites(ctx context.Context, pipe redis.Pipeliner, memory []any, writes ...*call) {
	if len(writes) == 0 {
		return
	}
	script := createScript
	if writes[0].kind == swap {
		script = swapScript
	}
	args := script.call(slices.ContainsFunc(writes, func(c *call) bool { return c.source }), len(writes), 4*len(writes)+len(memory))
	for _, c := range writes {
		args = append(args, c.key)
	}
	for _, c := range writes {
		if c.kind == swap {
			args = append(args, c.old)
		}
		args = append(args, c.value, c.ttl.Milliseconds())
	}
	cmd := pipe.Do(ctx, append(args, memory...)...)
	for i, c := range writes {
		c.cmd, c.index, c.sharers = cmd, i, len(writes)
	}
}

// parse turns the server's reply into the call's result.
func (c *call) parse() {
	reply, err := c.cmd.Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		c.err, c.unsure = err, !replied(err) && !c.reads()
		return
	}
	if results, ok := reply.([]any); ok {
		if reply = results[c.index]; c.reads() {
			ttl, _ := results[1].(int64)
			c.entry.TTL = time.Duration(max(ttl, 0)) * time.Millisecond
		}
	}
	switch reply := reply.(type) {
	case nil:
		c.err = c.denied
	case int64:
		if c.withheld = int(reply); reply == 0 {
			c.wrote, c.entry.Value = true, c.value
		}
	case string:
		c.entry.Value = []byte(reply)
		if c.denied != nil && bytes.Equal(c.entry.Value, c.value) { // An earlier sending landed, and nothing has confirmed it.
			c.err, c.unsure = c.denied, true
		}
	case error:
		c.err = reply
	default:
		c.err, c.unsure = fmt.Errorf("unexpected reply of type %T", reply), true
	}
}

// glimpse returns what the script of a write showed of the server's memory, or nil.
func (c *call) glimpse() *glimpse {
	results, _ := c.cmd.Val().([]any)
	if len(results) <= c.sharers {
		return nil
	}
	seen, _ := results[c.sharers].([]any)
	g := &glimpse{counted: true}
	for i, item := range seen {
		if text, present := item.(string); present && i == 0 {
			g.facts = []byte(text)
		} else if present {
			*[...]*int64{nil, &g.count, &g.own, &g.written}[i], _ = strconv.ParseInt(text, 10, 64)
		}
	}
	return g
}
