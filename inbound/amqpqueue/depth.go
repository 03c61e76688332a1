package amqpqueue

import "context"

// renewEvery is how many calls of Depth read the directory for each that also renews it.
const renewEvery = 32

// Depth implements [inbound.Queue]. The broker does not count what workers have fetched.
// Each call opens a connection and asks every tenant's queue, so make one every few seconds at most.
func (q *Queue) Depth(ctx context.Context) (waiting, dead int, err error) {
	err = q.calls.Run(ctx, func(ctx context.Context) error {
		return q.visit(ctx, func(conn *connection) error {
			var queues []string
			err := q.eachListed(ctx, conn, q.depths.Add(1)%renewEvery == 0, func(queue string) error {
				if q.names.isTenant(queue) || q.names.isRetry(queue) {
					queues = append(queues, queue)
				}
				return nil
			})
			if err != nil {
				return err
			}
			for _, queue := range queues {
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
