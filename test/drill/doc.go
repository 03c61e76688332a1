// Package drill breaks three real servers and their databases under load, and checks the guarantee against a ledger.
// docs/drill.md introduces it and gives its figures. This comment has the details of the method.
//
// # The load
//
// Three scopes send the same inputs, and the same keys unless those are dated, through GraphQL and middleware.HTTP.
// A tenth of the requests come as concurrent duplicates, and a tenth are repeated after their answer. Of the runs, 4% fail
// after their effect, 4% call NoEffect, a quarter are slow, and 1% outlast the lease of two seconds. A client retries after
// a lost connection, IN_PROGRESS, UNAVAILABLE or NoEffect, and under RERUN after a failure too. Any other reply is its last.
//
// Under HOLD an answer names the attempt that ran, so no two runs agree. Under RERUN it derives from the downstream key,
// as a processor's receipt would. The plain guard is given stable downstream keys too, and a TTL longer than the slowest work.
//
// # The faults
//
// Faults on different targets overlap. Before each, "bait" is placed: requests are held in every phase of the work on every
// route, so that the fault cannot miss. Links go through toxiproxy and are blocked for up to three seconds, and delayed data
// arrives even if its sender has given up. At the end each server is replaced by SIGTERM under load, the first with work that
// outlasts the lease. Every key is then retried against the new processes, which have no answers in memory.
//
// A failover cuts replication for half a second, kills the primary, promotes the replica and moves the links to it, as a managed
// service would. It first waits until the replica has been in step for three seconds, because a replica does not confirm the
// writes that are made before the store has noticed it.
//
// # The checks
//
// Where the work is one charge, a key counts as a violation in these cases.
//
//   - [StartedTwice]: its work started again, under any of its keys, unless the start before had finished with NoEffect.
//   - [EffectTwice]: its charges carried two downstream keys, so a processor would apply both.
//   - [NeedlessRerun]: under RERUN it started beside or after a run that had not failed, called NoEffect or been cut off.
//   - [AnswersDiffer]: two attempts got different answers or, under HOLD, different failures.
//   - [CrossedScopes]: it got another scope's answer, or shares a downstream key with another request.
//   - [RefusalRan]: an attempt was refused, and the ledger has a start with that attempt's id.
//   - [UnexplainedUnknown]: it got OUTCOME_UNKNOWN under RERUN, before a lease could have lapsed, or though its owner was not
//     cut off. A loss excuses a request that was first sent before it, or within five seconds of its end.
//   - [RollingUnknown]: the same, for a key that was first used while the only fault was SIGTERM.
//   - [WrongReply]: a reply matches none of its runs, its work's context was cancelled, or two minutes of retries did not end.
//
// An owner is "cut off" if, while its server had that attempt, the server was killed or stopped, its link was blocked, or Redis
// was restarted, failed over or made to forget. SIGTERM, hang-ups, a full Redis and flushed scripts excuse nothing. Where an owner
// left no start in the ledger, it may have been any attempt that got no reply, UNAVAILABLE or a refusal for its date.
//
// A busy machine can stall an owner too. Timers in each server, and writes to Redis that bypass the guard, report any delay over
// a fifth of the lease as an unplanned pause, which also counts as being cut off. Nothing excuses a second start or a [FalseLoss].
//
// # Losses
//
// The servers note in the ledger each loss that the store logs and each that the guard reports. A report is false only if no
// loss came before it, so it is the strict set-up, which loses nothing, that tests for false ones.
//
// The store begins with half an hour of memory, and a tenth of the keys come before the first fault, so that keys run with the
// dates of their clients' own clocks. After a loss the memory is too short for those, and a new request runs under its second key.
// An old snapshot is one from before the previous loss. A lost tail is all that was written since just before the bait.
// The server that holds a loss's bait is spared other faults until a second and a half after Redis is back, and the other two
// are not. As soon as Redis is back, the requests of the last 500 attempts are retried.
//
// # Orders
//
// An order is under RERUN, and has three effects, which the drill counts without asking the library. Its row goes through step.Tx
// into a table with no unique column for the request. Its charge carries a guard.DownstreamKey. Its parcel goes through step.Once,
// with a Check and a deadline of three seconds. The runs that would call NoEffect just fail before their first step.
//
// The carrier is an HTTP server that outlives the others. It takes no keys, books a parcel for every request, and can be asked what
// it has booked. It does nothing for a request whose deadline has passed, which is the condition that step.Once sets. PostgreSQL
// runs with synchronous_commit=off, so a commit is durable only because a step makes it so.
//
// An order counts as a violation if it has two rows, two downstream keys or two parcels, if it lacks one of them, if it crosses
// scopes, if a client ends with anything but an answer that names all three, or if a closing listing of the store does not show it
// as completed. No fault excuses any of these. A run also fails unless some attempt committed but was told of an error, some was
// overtaken by a rerun inside its transaction, some booked and was killed, and some began to book but did not.
package drill
