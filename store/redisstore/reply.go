package redisstore

import (
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
)

// This file sorts the errors that a server replies with.

// replied reports whether err came from the server, and not from the network or the client.
func replied(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func hasCode(err error, codes ...string) bool {
	return err != nil && slices.ContainsFunc(codes, func(code string) bool { return redis.HasErrorPrefix(err, code) })
}

// notReady reports whether the server can serve nothing for the moment.
func notReady(err error) bool { return hasCode(err, "LOADING", "BUSY ", "MASTERDOWN", "UNBLOCKED") }

// readsOnly reports whether the server takes no writes for the moment: it is full, or short of replicas or of disk.
func readsOnly(err error) bool { return hasCode(err, "OOM", "NOREPLICAS", "MISCONF") }

// unassigned reports whether the key's slot is, for the moment, on no node of the cluster.
func unassigned(err error) bool { return hasCode(err, "TRYAGAIN", "CLUSTERDOWN") }

// rejected reports whether the server will not run the command at all, as opposed to not now or not in this form.
func rejected(err error) bool {
	return err != nil && replied(err) && !errors.Is(err, redis.Nil) && !notReady(err) && !readsOnly(err) && !unassigned(err) &&
		!hasCode(err, "MOVED", "ASK", "NOSCRIPT", "CROSSSLOT")
}
