// Package control owns the sluice schema, where the truth about runs is kept.
package control

import (
	"context"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice-etl/sluice/internal/fault"
)

// Open connects to the warehouse and brings its control schema up to date.
//
// Unless the URL says otherwise, statements are described once for each connection but never named,
// which any pooler allows. A query whose result types can change should pass pgx.QueryExecModeExec.
func Open(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message quotes the URL, and cannot always find the password to hide.
		return nil, fault.New(fault.Invalid, "warehouse_url", "the warehouse URL is not valid; write it like postgres://user@host:5432/database")
	}
	if !strings.Contains(url, "default_query_exec_mode") {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	config.MaxConns = int32(poolSize(url))
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "sluice"
	}
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnConfig.DialFunc = roomy(config.ConnConfig.DialFunc)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, pool); err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

// roomy gives a Unix socket the send buffer that TCP would grow by itself. With the usual one, a COPY's two sides
// wake each other a thousand times a second.
func roomy(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if socket, ok := conn.(*net.UnixConn); ok {
			_ = socket.SetWriteBuffer(2 << 20) // The system may allow less, and any size works.
		}
		return conn, err
	}
}
