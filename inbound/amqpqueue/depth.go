package amqpqueue

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Depth implements [inbound.Queue]. The broker does not count what workers have fetched.
// Each call opens a connection and asks every tenant's queue, so make one every few seconds at most.
func (q *Queue) Depth(ctx context.Context) (waiting, dead int, err error) {
	err = q.calls.Run(ctx, func(ctx context.Context) error {
		return q.visit(ctx, func(conn *connection) error {
			queues := map[string]bool{}
			err := conn.browse(ctx, q.names.directory(), func(_ context.Context, entry amqp.Delivery) (verdict, error) {
				queues[string(entry.Body)] = true
				return verdict{}, nil
			})
			if err != nil {
				return err
			}
			for queue := range queues {
				if !q.names.isTenant(queue) && !q.names.isRetry(queue) {
					continue
				}
				n, err := conn.length(queue)
				if err != nil && !deleted(err) {
					return err
				}
				waiting += n
			}
			dead, err = conn.length(q.names.dead())
			return err
		})
	})
	if err != nil {
		return 0, 0, err
	}
	return waiting, dead, nil
}
