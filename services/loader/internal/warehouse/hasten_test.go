package warehouse

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-etl/sluice/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// hasten ignores errors, so nothing else would show that a warehouse's owner may not do this.
func TestAnOrdinaryRoleMayWakeTheWALWriter(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context()) //nolint:errcheck // It wrote nothing.
	if _, err := conn.Exec(t.Context(), `set role pg_signal_backend; `+wakeSQL); err != nil {
		t.Error(err)
	}
}
