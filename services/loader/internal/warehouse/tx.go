// Package warehouse has the transaction in which a step changes a table, and the locks around it.
package warehouse

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-etl/sluice/internal/control"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/names"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
)

// Store is the private schema of partitions and scratch tables.
const Store = "sluice_store"

// cleanupTime bounds work that must happen even after a cancellation.
const cleanupTime = 5 * time.Second

// briefly has the server end a transaction whose loader freezes, for locks that Evict cannot free: nobody can
// replace an attempt while it holds its step's row.
const briefly = `set local idle_in_transaction_session_timeout = '10s'`

// Tx is a step's transaction. It holds the step's table against other steps until it ends.
type Tx struct {
	pgx.Tx
	Attempt *runv1.Attempt
	pool    *Pool
	scratch int
	// stopHastening is set while it holds the table.
	stopHastening func()
}

// Begin waits for its turn at a table, holding no connection meanwhile. SQL in it sees the given zone.
// The caller must Close it.
func Begin(ctx context.Context, pool *Pool, table string, attempt *runv1.Attempt, zone string) (*Tx, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		tx, err := begin(ctx, pool, attempt, zone)
		if err != nil {
			return nil, err
		}
		locked, err := tx.tryLock(ctx, table)
		if locked && err == nil {
			tx.stopHastening = pool.hasten(ctx)
			return tx, nil
		}
		if tx.Close(ctx); err != nil {
			return nil, err
		}
		if err := pool.Evict(ctx); err != nil {
			return nil, err
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func begin(ctx context.Context, pool *Pool, attempt *runv1.Attempt, zone string) (*Tx, error) {
	if zone == "" {
		zone = "UTC"
	}
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: fmt.Sprintf(`begin isolation level read committed;
		set local application_name = 'sluice step %d %d'; set local timezone = %s; set local datestyle = iso;
		set local standard_conforming_strings = on; set local idle_in_transaction_session_timeout = 0; set local jit = off`,
		attempt.GetStepId(), attempt.GetNumber(), names.Literal(zone))})
	if err != nil {
		return nil, err
	}
	return &Tx{Tx: tx, Attempt: attempt, pool: pool}, nil
}

func (tx *Tx) tryLock(ctx context.Context, table string) (bool, error) {
	var locked, current bool
	err := tx.QueryRow(ctx, `select pg_try_advisory_xact_lock(hashtextextended('sluice table ' || $1::text, 0)),
		exists (select from sluice.steps where id = $2 and attempt = $3 and state = 'running')`,
		table, tx.Attempt.GetStepId(), tx.Attempt.GetNumber()).Scan(&locked, &current)
	if err == nil && !current {
		err = fault.New(fault.Refused, "stale_attempt", "attempt %d at step %d is not running", tx.Attempt.GetNumber(), tx.Attempt.GetStepId())
	}
	return locked, err
}

// End records the step's outcome and commits, if the attempt is still current.
func (tx *Tx) End(ctx context.Context, outcome *runv1.Outcome) error {
	if err := tx.Run(ctx, briefly); err != nil {
		return err
	}
	if err := control.EndStep(ctx, tx.Tx, tx.Attempt, outcome); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// Close rolls back whatever End did not commit, and drops the scratch tables that are left.
func (tx *Tx) Close(ctx context.Context) {
	if tx.stopHastening != nil {
		tx.stopHastening()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	_ = tx.Rollback(ctx) // A failed rollback closes the connection, which rolls back too.
	if tx.scratch > 0 || tx.Attempt.GetNumber() > 1 {
		_ = tx.pool.Sweep(ctx, tx.Attempt) // A later sweep takes what this one cannot.
	}
}

// Run runs statements that take no parameters, in one round trip.
func (tx *Tx) Run(ctx context.Context, format string, args ...any) error {
	return tx.Conn().PgConn().Exec(ctx, fmt.Sprintf(format, args...)).Close()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
