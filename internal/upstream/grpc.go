package upstream

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
)

// grpcError is a grpc-status other than OK.
type grpcError uint8

func (e grpcError) Error() string { return fmt.Sprintf("responded with grpc-status %d", uint8(e)) }

// endpointsFault tells the statuses that speak of the server from those that
// speak of the request. UNIMPLEMENTED does: any client can call an unknown method.
func (e grpcError) endpointsFault() bool {
	switch e {
	case grpc.DeadlineExceeded, grpc.ResourceExhausted, grpc.Internal, grpc.Unavailable, grpc.DataLoss:
		return true
	}
	return false
}

func grpcStatus(fields wire.Fields) (code grpcError, ok bool) {
	value, _ := fields.Get(wire.GRPCStatus)
	n, ok := wire.ParseLength(value)
	return grpcError(min(n, 255)), ok
}

// grpcBody notes the status in a body's trailers as they pass.
type grpcBody struct {
	wire.Download
	code grpcError
}

func (b *grpcBody) Next() ([]byte, error) {
	p, err := b.Download.Next()
	if err != nil && errors.Is(err, io.EOF) {
		b.code, _ = grpcStatus(b.Trailers())
	}
	return p, err
}

// grpcPrefix is the compression flag and the length before each message.
const grpcPrefix = 5

// askHealth makes r a call of grpc.health.v1.Health/Check, whose request has
// the service as field 1.
func askHealth(r *wire.Request, service string) {
	var message []byte
	if service != "" {
		message = protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), service)
	}
	r.Method, r.Target, r.WantsTrailers = []byte("POST"), []byte("/grpc.health.v1.Health/Check"), true
	r.Fields = append(r.Fields, wire.NewField("Content-Type", "application/grpc"))
	r.Body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	r.Length = int64(len(r.Body))
}

func judgeHealth(ctx context.Context, r *wire.Response) error {
	if r.Status != 200 {
		return statusError(r.Status)
	}
	code, ok := grpcStatus(r.Fields)
	body, err := readSome(ctx, r.Body)
	if err != nil {
		return err
	}
	if !ok {
		code, ok = grpcStatus(r.Body.Trailers())
	}
	switch {
	case !ok:
		return errors.New("the response has no grpc-status")
	case code != 0:
		return code
	}
	return serving(body)
}

// serving reads a HealthCheckResponse, whose field 1 is 1 for SERVING.
func serving(body []byte) error {
	malformed := errors.New("the response is no HealthCheckResponse")
	if len(body) < grpcPrefix || body[0] != 0 || int64(binary.BigEndian.Uint32(body[1:])) != int64(len(body)-grpcPrefix) {
		return malformed
	}
	var state uint64
	for rest := body[grpcPrefix:]; len(rest) > 0; {
		number, kind, n := protowire.ConsumeField(rest)
		if n < 0 {
			return malformed
		}
		if number == 1 && kind == protowire.VarintType {
			_, _, tag := protowire.ConsumeTag(rest)
			state, _ = protowire.ConsumeVarint(rest[tag:])
		}
		rest = rest[n:]
	}
	switch state {
	case 1:
		return nil
	case 2:
		return errors.New("responded with NOT_SERVING")
	}
	return fmt.Errorf("responded with serving status %d", state)
}
