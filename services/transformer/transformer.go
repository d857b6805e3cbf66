// Package transformer maps, types and cleanses values. It never decides whether a row or a load goes on.
package transformer

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/pipeline"
	"github.com/sluice-etl/sluice/internal/rules"
	"github.com/sluice-etl/sluice/internal/slots"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/internal/stream"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	extractorv1 "github.com/sluice-etl/sluice/proto/sluice/extractor/v1"
	transformerv1 "github.com/sluice-etl/sluice/proto/sluice/transformer/v1"
	"github.com/sluice-etl/sluice/services/transformer/internal/cleansing"
	"github.com/sluice-etl/sluice/services/transformer/internal/mapping"
)

// Config is what the service needs.
type Config struct {
	// Extractor reads the sources, and the warehouse for code maps and references.
	Extractor extractorv1.ExtractorServiceClient
	// Spool is the room for rows that must wait for later ones.
	Spool spool.Config
	// Slots bounds the calls in progress; nil does not.
	Slots *slots.Slots
}

// Service implements TransformerService.
type Service struct {
	transformerv1.UnimplementedTransformerServiceServer
	config Config
}

// New makes the service.
func New(config Config) (*Service, error) {
	if config.Extractor == nil {
		return nil, errors.New("the transformer needs an extractor")
	}
	return &Service{config: config}, nil
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	transformerv1.RegisterTransformerServiceServer(server, s)
}

// Transform streams every row of a source, in order, with exact types.
func (s *Service) Transform(request *transformerv1.TransformRequest, call grpc.ServerStreamingServer[transformerv1.TransformResponse]) error {
	out := stream.NewWriter(func(f *datav1.Frame) error { return call.Send(&transformerv1.TransformResponse{Frame: f}) }, request.GetJson())
	defer out.Close()
	release, err := s.config.Slots.Take(call.Context())
	if err != nil {
		return err
	}
	defer release()
	ctx, extract := call.Context(), proto.CloneOf(request.GetExtract())
	if extract.Json = false; len(extract.GetColumns()) == 0 {
		extract.Columns = pipeline.Wanted(request.GetColumns(), extract.GetSource().GetFile())
	}
	env, err := rules.NewEnv(extract, func(read *extractorv1.ExtractRequest) (*stream.Reader, error) {
		return stream.Open(slots.Lookup(ctx), s.config.Extractor.Extract, read, nil)
	})
	if err != nil {
		return err
	}
	in, err := stream.Open(slots.Onward(ctx), s.config.Extractor.Extract, extract, out.Progress)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := s.transform(ctx, request, env, in, out); err != nil {
		return err
	}
	return out.Summary(in.Summary)
}

func (s *Service) transform(ctx context.Context, request *transformerv1.TransformRequest, env rules.Env, in *stream.Reader, out *stream.Writer) error {
	table, err := mapping.New(request, in.Header, env)
	if err != nil {
		return err
	}
	if len(table.Schema) == 0 {
		// An input with no columns has no rows, unless a later file brings some.
		return errors.Join(out.Header(table.Header), in.Each(table.Refuse))
	}
	cleanser, err := cleansing.New(request.GetRules(), env.For(table.Schema, table.Header), s.config.Spool, out.Rows)
	if err != nil {
		return err
	}
	defer cleanser.Close()
	if err := out.Header(table.Header); err != nil {
		return err
	}
	if err := run(table, cleanser, in, s.config.Spool); err != nil {
		return err
	}
	return cleanser.Finish(ctx)
}

// piece is a batch on its way through the transformer.
type piece struct {
	mapping.Input
	// first is the number of its first row in the input.
	first  int64
	flawed bool
}

// run maps every batch, and gives it to the cleanser's first round.
func run(table *mapping.Table, cleanser *cleansing.Cleanser, in *stream.Reader, room spool.Config) error {
	work := func(input mapping.Input, first int64) error {
		return input.Map(func(b *batch.Batch) error { return cleanser.Begin(b, input.Rows, first) })
	}
	rows := int64(0)
	return ordered.Line[*piece]{
		Produce: func(yield func(*piece) error) error {
			return table.Read(in, room, func(input mapping.Input) error {
				p := &piece{Input: input, first: rows}
				rows += int64(input.Len())
				return yield(p)
			})
		},
		Interrupt: in.Close,
		Size:      (*piece).Size,
		Work: func(p *piece) error {
			err := work(p.Input, p.first)
			if p.flawed = errors.Is(err, mapping.ErrTooFlawed); p.flawed {
				return nil
			}
			return err
		},
		Consume: func(p *piece) error {
			if !p.flawed {
				return cleanser.Pass(p.Rows)
			}
			return p.Slices(func(part mapping.Input, first int) error {
				if err := work(part, p.first+int64(first)); err != nil {
					return err
				}
				return cleanser.Pass(part.Rows)
			})
		},
	}.Run()
}
