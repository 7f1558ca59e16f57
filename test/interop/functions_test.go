package interop

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/apache/flink-statefun/statefun-sdk-go/v3/pkg/statefun"
	"github.com/miekg/dns"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gw/gw/internal/gwtest"
)

// instanceVariable makes the test binary an instance of the functions, so that
// a test can kill or stop it.
const instanceVariable = "GW_INTEROP_INSTANCE"

var visits = statefun.ValueSpec{Name: "visits", ValueType: statefun.Int32Type}

// greet has no state.
func greet(ctx statefun.Context, message statefun.Message) error {
	ctx.Send(statefun.MessageBuilder{Target: ctx.Self(), Value: "hello " + message.AsString()})
	return nil
}

// count keeps a number, and is slow enough that calls are always in flight.
func count(ctx statefun.Context, _ statefun.Message) error {
	var n int32
	ctx.Storage().Get(visits, &n)
	ctx.Storage().Set(visits, n+1)
	ctx.Send(statefun.MessageBuilder{Target: ctx.Self(), Value: fmt.Sprintf("visit %d of %s.", n+1, ctx.Self().Id)})
	time.Sleep(10 * time.Millisecond)
	return nil
}

// serveFunctions serves on the socket that startInstance hands down.
func serveFunctions() error {
	functions := statefun.StatefulFunctionsBuilder()
	ln, err := net.FileListener(os.NewFile(3, "listener"))
	if err := errors.Join(err,
		functions.WithSpec(statefun.StatefulFunctionSpec{
			FunctionType: statefun.TypeNameFrom("shop/greet"), Function: statefun.StatefulFunctionPointer(greet),
		}),
		functions.WithSpec(statefun.StatefulFunctionSpec{
			FunctionType: statefun.TypeNameFrom("shop/count"), Function: statefun.StatefulFunctionPointer(count),
			States: []statefun.ValueSpec{visits},
		}),
	); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/functions/greet", functions.AsHandler())
	mux.Handle("/functions/count", functions.AsHandler())
	fmt.Println("serving")
	return http.Serve(ln, mux)
}

type instance struct {
	*process
	address string
}

func startInstance(t *testing.T, address string) instance {
	t.Helper()
	ln := listen(t, address)
	defer ln.Close()
	socket, err := ln.File()
	gwtest.Must(t, err)
	defer socket.Close()
	self, err := os.Executable()
	gwtest.Must(t, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), instanceVariable+"=1"), []*os.File{socket}
	p := start(t, cmd)
	p.await(t, "serving")
	return instance{p, ln.Addr().String()}
}

// serveName returns the address of a DNS server that knows one name.
func serveName(t *testing.T, name string, addresses ...string) string {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	gwtest.Must(t, err)
	started := make(chan struct{})
	server := &dns.Server{PacketConn: conn, NotifyStartedFunc: func() { close(started) }}
	server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		reply.Authoritative = true
		if q := query.Question[0]; q.Name != dns.Fqdn(name) {
			reply.Rcode = dns.RcodeNameError
		} else if q.Qtype == dns.TypeA {
			for _, address := range addresses {
				reply.Answer = append(reply.Answer, &dns.A{
					Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(address),
				})
			}
		}
		_ = w.WriteMsg(reply) // the resolver asks again
	})
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { gwtest.Must(t, server.Shutdown()) })
	return conn.LocalAddr().String()
}

// The SDK keeps its protobuf types to itself, so Flink's side is written here
// by the field numbers of request-reply.proto.

func field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func typedValue(kind string, value []byte) []byte {
	hasValue := protowire.AppendVarint(protowire.AppendTag(nil, 2, protowire.VarintType), 1)
	return slices.Concat(field(1, []byte("io.statefun.types/"+kind)), hasValue, field(3, value))
}

// toFunction is a call of shop/name.
func toFunction(name, id string, stateAndInvocations ...[]byte) []byte {
	target := field(1, field(1, []byte("shop")), field(2, []byte(name)), field(3, []byte(id)))
	return field(100, target, slices.Concat(stateAndInvocations...))
}

func invocation(argument string) []byte {
	return field(3, field(2, typedValue("string", field(1, []byte(argument)))))
}

func visitsSoFar(n int) []byte {
	value := binary.LittleEndian.AppendUint32(protowire.AppendTag(nil, 1, protowire.Fixed32Type), uint32(n))
	return field(2, field(1, []byte(visits.Name)), field(2, typedValue("int", value)))
}
