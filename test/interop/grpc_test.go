package interop

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcinterop "google.golang.org/grpc/interop"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/gw/gw/internal/gwtest"
)

// fatalPanics is there because the interop cases fail by a fatal log line,
// which would end the whole test binary.
type fatalPanics struct{ grpclog.LoggerV2 }

func (fatalPanics) Fatalln(args ...any) { panic(fmt.Sprint(args...)) }

func init() {
	grpclog.SetLoggerV2(fatalPanics{grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard)})
}

// grpcServer has the interop service and the health service.
type grpcServer struct {
	address string
	health  *health.Server
	calls   atomic.Int64 // of EmptyCall
}

func serveGRPC(t *testing.T, opts ...grpc.ServerOption) *grpcServer {
	ln := listen(t, "127.0.0.1:0")
	s := &grpcServer{address: ln.Addr().String(), health: health.NewServer()}
	server := grpc.NewServer(append(opts, grpc.ChainUnaryInterceptor(
		func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			if info.FullMethod == testpb.TestService_EmptyCall_FullMethodName {
				s.calls.Add(1)
			}
			return next(ctx, request)
		}))...)
	testpb.RegisterTestServiceServer(server, grpcinterop.NewTestServer())
	healthpb.RegisterHealthServer(server, s.health)
	go func() { _ = server.Serve(ln) }() // it returns when Stop ends it
	t.Cleanup(server.Stop)
	return s
}

func (g *gateway) dial(t *testing.T, w way) *grpc.ClientConn {
	t.Helper()
	address, creds := g.plain, insecure.NewCredentials()
	if w.secure {
		address, creds = g.secure, credentials.NewTLS(g.cert.trusted())
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(creds), grpc.WithNoProxy())
	gwtest.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

type grpcCase func(context.Context, *grpc.ClientConn)

func onTestService(do func(context.Context, testpb.TestServiceClient, ...grpc.CallOption)) grpcCase {
	return func(ctx context.Context, conn *grpc.ClientConn) { do(ctx, testpb.NewTestServiceClient(conn)) }
}

// The cases left out test Google's credentials or a client's own balancer.
var grpcCases = []struct {
	name string
	run  grpcCase
}{
	{"empty_unary", onTestService(grpcinterop.DoEmptyUnaryCall)},
	{"large_unary", onTestService(grpcinterop.DoLargeUnaryCall)},
	{"client_streaming", onTestService(grpcinterop.DoClientStreaming)},
	{"server_streaming", onTestService(grpcinterop.DoServerStreaming)},
	{"ping_pong", onTestService(grpcinterop.DoPingPong)},
	{"empty_stream", onTestService(grpcinterop.DoEmptyStream)},
	{"timeout_on_sleeping_server", onTestService(grpcinterop.DoTimeoutOnSleepingServer)},
	{"cancel_after_begin", onTestService(grpcinterop.DoCancelAfterBegin)},
	{"cancel_after_first_response", onTestService(grpcinterop.DoCancelAfterFirstResponse)},
	{"custom_metadata", onTestService(grpcinterop.DoCustomMetadata)},
	{"status_code_and_message", onTestService(grpcinterop.DoStatusCodeAndMessage)},
	{"special_status_message", onTestService(grpcinterop.DoSpecialStatusMessage)},
	{"unimplemented_method", grpcinterop.DoUnimplementedMethod},
	{"unimplemented_service", func(ctx context.Context, conn *grpc.ClientConn) {
		grpcinterop.DoUnimplementedService(ctx, testpb.NewUnimplementedServiceClient(conn))
	}},
}

func TestGRPCInteropCases(t *testing.T) {
	cert := newCertificate(t)
	plain, secure := serveGRPC(t), serveGRPC(t, grpc.Creds(credentials.NewServerTLSFromCert(&cert.Certificate)))
	g := startGateway(t, fmt.Sprintf(`
pools:
  plain: {endpoints: ["h2c://%s"]}
  secure: {endpoints: ["https://%s"], tls: {ca: %q}}
routes:
  - {listeners: [plain], pool: plain}
  - {listeners: [secure], pool: secure}
`, plain.address, secure.address, cert.certFile))
	for _, w := range []way{h2c, h2} {
		conn := g.dial(t, w)
		for _, c := range grpcCases {
			t.Run(w.name+"/"+c.name, func(t *testing.T) {
				defer func() {
					if failure := recover(); failure != nil {
						t.Error(failure)
					}
				}()
				c.run(patient(t), conn)
			})
		}
	}
}

// emptyCalls makes n calls and returns how many of them each server got.
func emptyCalls(t *testing.T, conn *grpc.ClientConn, n int, a, b *grpcServer) (toA, toB int64) {
	t.Helper()
	for range n {
		_, err := testpb.NewTestServiceClient(conn).EmptyCall(patient(t), &testpb.Empty{})
		gwtest.Must(t, err)
	}
	return a.calls.Swap(0), b.calls.Swap(0)
}

func TestGRPCCallsOfOneConnectionAreBalanced(t *testing.T) {
	a, b := serveGRPC(t), serveGRPC(t)
	g := startGateway(t, fmt.Sprintf(`
pools: {app: {endpoints: ["h2c://%s", "h2c://%s"], balance: round_robin}}
routes: [{pool: app}]
`, a.address, b.address))
	if toA, toB := emptyCalls(t, g.dial(t, h2c), 100, a, b); toA != 50 || toB != 50 {
		t.Errorf("the servers got %d and %d calls, want 50 each", toA, toB)
	}
}

func TestGRPCProbeFollowsTheHealthService(t *testing.T) {
	a, b := serveGRPC(t), serveGRPC(t)
	a.health.SetServingStatus("shop", healthpb.HealthCheckResponse_SERVING)
	g := startGateway(t, fmt.Sprintf(`
pools:
  app:
    endpoints: ["h2c://%s", "h2c://%s"]
    balance: round_robin
    probe: {type: grpc, service: shop, interval: 50ms, timeout: 30s, down_after: 0s}
    ejection: {slow_start: 1ms}
routes: [{pool: app}]
`, a.address, b.address))
	conn := g.dial(t, h2c)
	expect := func(when, state string) {
		t.Helper()
		g.until(t, "the state "+state+" "+when, func() bool {
			return g.endpoint(t, a.address).State == "active" && g.endpoint(t, b.address).State == state
		})
		if _, toB := emptyCalls(t, conn, 20, a, b); (toB > 0) != (state == "active") {
			t.Errorf("%s, the endpoint got %d of 20 calls", when, toB)
		}
	}
	expect("while the service is unknown", "down")
	b.health.SetServingStatus("shop", healthpb.HealthCheckResponse_SERVING)
	expect("while it serves", "active")
	b.health.SetServingStatus("shop", healthpb.HealthCheckResponse_NOT_SERVING)
	expect("while it does not", "down")
}

// stalling makes a server that holds every unary call until it is cancelled.
// It sends the time that each had left, if it had a deadline.
func stalling(left chan<- time.Duration) grpc.ServerOption {
	return grpc.UnaryInterceptor(func(ctx context.Context, _ any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		if deadline, ok := ctx.Deadline(); ok {
			left <- time.Until(deadline)
		}
		<-ctx.Done()
		return nil, ctx.Err()
	})
}

func TestOwnErrorsAreGRPCStatuses(t *testing.T) {
	g := startGateway(t, fmt.Sprintf(`
pools:
  app: {endpoints: ["h2c://%s"]}
  gone: {endpoints: ["h2c://%s"]}
routes:
  - {path: /gone, pool: gone}
  - {path: /denied, pool: app, deny: [127.0.0.0/8]}
  - {path: /locked, pool: app, bearer: {file: %q}}
  - {path: /grpc.testing.TestService, pool: app, max_request_bytes: 1KiB}
`, serveGRPC(t).address, gwtest.FreeAddress(t), gwtest.File(t, "tokens", "a-token-for-the-test\n")))
	conn := g.dial(t, h2)
	request := &testpb.SimpleRequest{Payload: &testpb.Payload{Body: make([]byte, 4096)}}
	for method, want := range map[string]codes.Code{
		"/unrouted/Call": codes.Unimplemented,
		"/gone/Call":     codes.Unavailable,
		"/denied/Call":   codes.PermissionDenied,
		"/locked/Call":   codes.Unauthenticated,

		testpb.TestService_UnaryCall_FullMethodName: codes.ResourceExhausted,
	} {
		got := status.Convert(conn.Invoke(patient(t), method, request, &testpb.SimpleResponse{}))
		if got.Code() != want || !strings.HasPrefix(got.Message(), "gw: ") {
			t.Errorf("%s: %v, want gw's own %v", method, got, want)
		}
	}
}

func TestGRPCDeadlineReachesTheServer(t *testing.T) {
	left := make(chan time.Duration, 1)
	server := serveGRPC(t, stalling(left))
	g := inFrontOf(t, "h2c://"+server.address)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	_, err := testpb.NewTestServiceClient(g.dial(t, h2c)).EmptyCall(ctx, &testpb.Empty{})
	if status.Code(err) != codes.DeadlineExceeded {
		t.Errorf("the call ended with %v", err)
	}
	select {
	case got := <-left:
		if got > 2*time.Second {
			t.Errorf("the server was given %v of the client's 2s", got)
		}
	default:
		t.Error("the server saw no deadline")
	}
}

// A gRPC client gives up by itself, so only a bare one shows that gw does too.
func TestGRPCTimeoutBoundsTheCall(t *testing.T) {
	client, base := inFrontOf(t, "h2c://"+gwtest.Upstream(t, gwtest.Silent)).client(t, h2c)
	header := typed("application/grpc")
	header.Set("Grpc-Timeout", "1S")
	got, err := call(client, "POST", base+testpb.TestService_EmptyCall_FullMethodName, header, strings.NewReader("\x00\x00\x00\x00\x00"))
	gwtest.Must(t, err)
	if got.Header.Get("Grpc-Status") != "4" {
		t.Errorf("got %+v, want DEADLINE_EXCEEDED", got)
	}
}

func TestGRPCStreamOutlivesCall(t *testing.T) {
	g := startGateway(t, fmt.Sprintf(`
pools: {app: {endpoints: ["h2c://%s"], transport: {call: 1s}}}
routes: [{pool: app}]
`, serveGRPC(t).address))
	stream, err := testpb.NewTestServiceClient(g.dial(t, h2c)).FullDuplexCall(patient(t))
	gwtest.Must(t, err)
	for _, pause := range []time.Duration{0, 1500 * time.Millisecond, 0} {
		gwtest.Must(t, stream.Send(&testpb.StreamingOutputCallRequest{
			ResponseParameters: []*testpb.ResponseParameters{{Size: 9, IntervalUs: int32(pause.Microseconds())}},
		}))
		reply, err := stream.Recv()
		gwtest.Must(t, err)
		if n := len(reply.GetPayload().GetBody()); n != 9 {
			t.Errorf("got %d bytes, want 9", n)
		}
	}
	gwtest.Must(t, stream.CloseSend())
	if _, err := stream.Recv(); err != io.EOF { //nolint:errorlint // gRPC returns it bare
		t.Errorf("the stream ended with %v", err)
	}
}
