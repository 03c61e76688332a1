package redisstore

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// This file holds the rules for which servers may keep records.

var (
	// ErrEvicts refuses a server that may drop records to free memory. [AllowEviction] overrides it.
	ErrEvicts = errors.New("this Redis may evict records, and an evicted key runs again")
	// ErrForgets refuses a server that a restart or a failover would cost records. [AllowDataLoss] overrides it.
	ErrForgets = errors.New("this Redis may forget records, and a forgotten key runs again")

	errUnfit   = errors.New("this server cannot keep records")
	errReplica = fmt.Errorf("%w: it is a read-only replica; connect to its primary", errUnfit)
)

// settings are what INFO and CONFIG GET say, by name. What a server does not report is empty.
type settings map[string]string

func (s settings) hasAOF() bool     { return s["aof_enabled"] == "1" }
func (s settings) showsFsync() bool { return s["appendfsync"] != "" }

func (s settings) hasReplica() bool {
	count, _ := strconv.Atoi(s["connected_slaves"])
	for i := range count {
		if strings.Contains(s["slave"+strconv.Itoa(i)], "state=online") {
			return true
		}
	}
	return false
}

// refusal says why the server may not take claims, or returns nil. lacks is what a probe found.
func (o *options) refusal(s settings, lacks error) error {
	major, _, _ := strings.Cut(s["redis_version"], ".")
	if version, err := strconv.Atoi(major); err == nil && version < 7 {
		return fmt.Errorf("%w: it is Redis %s, and 7.0 is the oldest that will do", errUnfit, s["redis_version"])
	}
	if s["role"] == "slave" {
		return errReplica
	}
	errs := []error{lacks}
	if why := s.whyEvicts(); why != "" && !o.allowEviction {
		errs = append(errs, fmt.Errorf("%w: %s, or pass redisstore.AllowEviction()", ErrEvicts, why))
	}
	if why := s.whyForgets(o.skipReplicas); why != "" && !o.allowDataLoss {
		errs = append(errs, fmt.Errorf("%w: %s. For development only, pass redisstore.AllowDataLoss()", ErrForgets, why))
	}
	return errors.Join(errs...)
}

// whyEvicts returns the cause and its cure, or nothing.
func (s settings) whyEvicts() string {
	switch policy := s["maxmemory_policy"]; {
	case s["maxmemory"] == "0", policy == "noeviction":
		return ""
	case policy == "":
		return "INFO does not report its maxmemory-policy; grant +info if the user lacks it"
	default:
		return "maxmemory is set and maxmemory-policy is " + policy + "; set maxmemory-policy to noeviction"
	}
}

// A Redis that is restarted with appendonly added ignores its snapshot, so the cure must be made while it runs.
const (
	keepSettings = ", wait until INFO shows aof_rewrite_in_progress:0, and keep the change with CONFIG REWRITE or in the flags " +
		"that start it. Do not just restart it with appendonly added, which can start it empty"
	syncEachWrite = "; on the running server, run `CONFIG SET appendonly yes appendfsync always no-appendfsync-on-rewrite no`" + keepSettings
)

// whyForgets returns the cause and its cure, or nothing.
func (s settings) whyForgets(skipReplicas bool) string {
	switch replica := s.hasReplica(); {
	case s["connected_slaves"] == "":
		return "INFO does not report its replicas, so a failover could lose writes unseen; grant +info if the user lacks it"
	case replica && skipReplicas:
		return "it has a replica, and a failover would lose the writes that were not waited for; remove WithoutReplicaWait()"
	case replica:
		return ""
	case !s.hasAOF() && !s.showsFsync():
		return "it reports no replica and no append-only file; add a replica, or turn appendonly on while it runs, with appendfsync always"
	case !s.hasAOF():
		return "it has no replica, and appendonly is off" + syncEachWrite
	case s.showsFsync() && s["appendfsync"] != "always":
		return "it has no replica, and appendfsync is " + s["appendfsync"] + syncEachWrite
	case s["no-appendfsync-on-rewrite"] == "yes":
		return "it has no replica, and no-appendfsync-on-rewrite is yes" + syncEachWrite
	}
	return ""
}

// warn is for a server that was accepted by an override, or on trust.
func (o *options) warn(s settings) {
	if why := s.whyForgets(o.skipReplicas); why != "" {
		o.logger.Warn().Str("cause", why).Msg("Data loss is allowed: this Redis may forget records, and their keys would run again")
	} else if !s.showsFsync() && !s.hasReplica() {
		o.logger.Warn().Msg("Redis does not show its appendfsync: make sure that it is always, or grant +config|get to have it checked")
	}
}
