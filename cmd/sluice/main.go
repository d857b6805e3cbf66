// Command sluice loads, checks and serves a PostgreSQL warehouse. It is both the client and every service.
package main

import (
	"context"
	"os"

	"github.com/sluice-etl/sluice/cmd/sluice/internal/cli"
	_ "github.com/sluice-etl/sluice/cmd/sluice/internal/collector"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:]))
}
