package idempotency

import (
	"reflect"
	"testing"
)

func FuzzResponseReadsBackAsWritten(f *testing.F) {
	f.Add([]byte("201 whole 10.0.0.1:80\nLocation: /a\nEmpty: \n\nbody\n\nmore"))
	f.Add([]byte("504 failure \n\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		response, err := Decode(text)
		if err != nil {
			return
		}
		if again, err := Decode(response.Encode()); err != nil || !reflect.DeepEqual(again, response) {
			t.Errorf("%+v came back as %+v, %v", response, again, err)
		}
	})
}

func TestDamagedResponseIsRefused(t *testing.T) {
	for _, text := range []string{"", "200 whole", "101 whole\n\n", "200 other\n\n", "200 whole\nA: b\rc\n\n", "200 whole\nTransfer-Encoding: chunked\n\n"} {
		if response, err := Decode([]byte(text)); err == nil {
			t.Errorf("%q was read as %+v", text, response)
		}
	}
}
