// Package extractor reads files, databases and the staging area. It never judges or changes a value.
package extractor

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/slots"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/internal/stream"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	extractorv1 "github.com/sluice-etl/sluice/proto/sluice/extractor/v1"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/access"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
)

// Config is what the extractor works with.
type Config struct {
	// Trusted lets a project open any file and expand any variable, as a command run by its author may.
	Trusted bool
	// Folders lists the folders, and the s3:// and sftp:// URLs, under which a project may otherwise open files.
	Folders []string
	// Private lists the folders and files that it may not open even so: the suite's own state and keys.
	Private []string
	// Variables lists the names that it may otherwise expand; one that ends in * stands for all that start so.
	Variables []string
	// Staging is the folder or URL that keeps the extracts of projects that name none.
	Staging string
	// Warehouse is called for each query on the warehouse, so an extractor that gets none needs no warehouse.
	Warehouse func(context.Context) (*pgxpool.Pool, error)
	// Readers is the most connections that one PostgreSQL table is read over; 0 goes by the number of cores.
	Readers int
	Spool   spool.Config
	Log     *slog.Logger
	// Slots bounds the calls in progress; nil does not.
	Slots *slots.Slots
}

// Service is the extractor.
type Service struct {
	extractorv1.UnimplementedExtractorServiceServer
	config Config
	policy access.Policy
	// swept has the hour in which each table's pushes were last swept.
	swept sync.Map
}

// New makes an extractor.
func New(config Config) (*Service, error) {
	const mostReaders = 4
	config.Log = cmp.Or(config.Log, slog.Default())
	config.Readers = cmp.Or(config.Readers, min((runtime.GOMAXPROCS(0)+2)/2, mostReaders))
	s := &Service{config: config, policy: access.Policy{All: config.Trusted, Variables: config.Variables}}
	for _, folder := range config.Folders {
		place, err := absolute(folder)
		if err != nil {
			return nil, err
		}
		s.policy.Folders = append(s.policy.Folders, place)
	}
	for _, private := range config.Private {
		place, err := filepath.Abs(private)
		if err != nil {
			return nil, err
		}
		s.policy.Private = append(s.policy.Private, place)
	}
	var err error
	if config.Staging != "" {
		s.config.Staging, err = absolute(config.Staging)
	}
	return s, err
}

func absolute(place string) (string, error) {
	if strings.Contains(place, "://") {
		return place, nil
	}
	return filepath.Abs(place)
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	extractorv1.RegisterExtractorServiceServer(server, s)
}

// Extract streams a source's rows.
func (s *Service) Extract(request *extractorv1.ExtractRequest, to grpc.ServerStreamingServer[extractorv1.ExtractResponse]) error {
	w := stream.NewWriter(func(f *datav1.Frame) error { return to.Send(&extractorv1.ExtractResponse{Frame: f}) }, request.GetJson())
	defer w.Close()
	staged := request.GetStaged() != nil && request.GetSource().GetDatabase() != nil
	return s.stream(to.Context(), request, w, w, staged)
}

// Stage copies a source's rows to the staging area.
func (s *Service) Stage(request *extractorv1.StageRequest, to grpc.ServerStreamingServer[extractorv1.StageResponse]) error {
	w := stream.NewWriter(func(f *datav1.Frame) error { return to.Send(&extractorv1.StageResponse{Frame: f}) }, false)
	defer w.Close()
	return s.stream(to.Context(), request.GetExtract(), w, progressOnly{w.Pulse}, true)
}

func (s *Service) stream(ctx context.Context, request *extractorv1.ExtractRequest, w *stream.Writer, sink feed.Sink, staged bool) error {
	release, err := s.config.Slots.Take(ctx)
	if err != nil {
		return err
	}
	defer release()
	j, err := s.newJob(request)
	if err != nil {
		return err
	}
	var rows int64
	switch {
	case request.GetHeaderOnly():
		var found *firstHeader
		if found, err = j.sample(ctx); err == nil {
			err = sink.Header(found.header)
		}
	case staged && !j.replays():
		rows, err = j.stage(ctx, sink)
	default:
		rows, err = j.read(ctx, sink)
	}
	if err != nil {
		return j.guard.Clean(err)
	}
	return w.Summary(&datav1.Summary{RowsRead: rows})
}

// Probe tries a source, and stops at its header.
func (s *Service) Probe(ctx context.Context, request *extractorv1.ProbeRequest) (*extractorv1.ProbeResponse, error) {
	release, err := s.config.Slots.TakeBrief(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	j, err := s.newJob(request.GetExtract())
	if err != nil {
		return nil, err
	}
	found, err := j.sample(ctx)
	if err != nil {
		return nil, j.guard.Clean(err)
	}
	return &extractorv1.ProbeResponse{Header: found.header, Size: &runv1.Progress{Total: found.total}}, nil
}

// progressOnly is a sink that drops the rows.
type progressOnly struct{ *stream.Pulse }

func (progressOnly) Header(*datav1.Header) error { return nil }

func (progressOnly) Rows(rows *datav1.Rows) error {
	batch.Recycle(rows.GetArrow())
	return nil
}

var errEnough = fault.New(fault.Cancelled, "enough", "the header is all that is wanted")

// firstHeader is a sink that ends the read at its header.
type firstHeader struct {
	header *datav1.Header
	total  int64
}

func (f *firstHeader) Header(h *datav1.Header) error {
	f.header = h
	return errEnough
}

func (*firstHeader) Rows(*datav1.Rows) error { return errEnough }

func (f *firstHeader) Progress(p *runv1.Progress) { f.total = p.GetTotal() }
