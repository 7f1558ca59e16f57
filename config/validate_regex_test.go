package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestExpressionsAreBoundedTogether(t *testing.T) {
	var v validator
	for i := range 1001 {
		v.pathRegex(fmt.Sprint(i), "[a-z]{0,1000}")
	}
	if len(v.faults) != 1 || v.faults[0].Key != "1000" || !strings.Contains(v.faults[0].Cause, "together") {
		t.Errorf("got %v", v.faults)
	}
}
