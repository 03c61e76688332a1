package shop

import "context"

// IdempotencyState returns unseen, cannot_tell, running, completed, failed or unknown.
func (r *Resolver) IdempotencyState(ctx context.Context, key string) (string, error) {
	status, err := r.Guard.Lookup(ctx, key)
	return string(status.State), err
}
