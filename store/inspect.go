package store

import "context"

// Skimmer is a [Store] that can list a few entries among very many without sending the others to its caller.
// An operator's tools use [Store.Scan] on any other, which downloads every value.
type Skimmer interface {
	// Skim goes through the store as Scan does, in pages of a size that holds up no other call. An entry that is not
	// written during the pass is met at least once. It may return [errors.ErrUnsupported], and Scan is then used.
	Skim(ctx context.Context, cursor string, sieve Sieve) (Skimmed, error)
}

// Sieve says what [Skimmer.Skim] leaves out.
type Sieve struct {
	// Skip holds prefixes. A value that starts with one of them is only counted.
	Skip [][]byte
	// Head is the number of bytes to return of any other value.
	Head int
}

// Skimmed is one page of [Skimmer.Skim].
type Skimmed struct {
	Entries []Entry
	Skipped int
	// Next is the cursor of the next page, and is empty after the last.
	Next string
}

// Inspector is a [Store] that can tell an operator how safely it keeps its entries.
type Inspector interface {
	// Inspect asks the server now, whatever the application has allowed it.
	Inspect(ctx context.Context) (Durability, error)
}

// Durability says whether a store's entries outlive a crash or a failover.
type Durability struct {
	Durable bool
	// Detail is for people. It says what keeps the entries, or how they may be lost and what to change.
	Detail string
}
