package health

import (
	"time"

	"github.com/gw/gw/internal/observe/status"
)

const (
	// A certificate is about to expire in the last sixth of its lifetime: by then, half the time for renewals is gone.
	expiryShare          = 6
	longestExpiryWarning = 30 * 24 * time.Hour
)

// judgeCertificates makes no listener required: every replica would leave at once.
func judgeCertificates(now time.Time, l *status.TLSListener) Component {
	c := Component{Kind: Certificates, Name: l.Name, Status: Up}
	var troubles []string
	for _, cert := range l.Certificates {
		if trouble := certificateTrouble(now, cert); trouble != "" {
			troubles = append(troubles, trouble)
		}
	}
	if len(troubles) > 0 {
		c.note(Impaired, list(troubles[:min(len(troubles), mostNamed)], len(troubles)))
	}
	return c
}

func certificateTrouble(now time.Time, cert status.Certificate) string {
	subject, expiry := "the certificate for "+cert.Name, cert.NotAfter.UTC().Format(time.RFC3339)
	switch {
	case cert.NotAfter.IsZero() && cert.Error == "":
		return "" // its first order is under way
	case cert.NotAfter.IsZero():
		return "ACME cannot get " + subject + ": " + cert.Error
	case cert.Error != "":
		return "ACME cannot renew " + subject + ", valid until " + expiry + ": " + cert.Error
	case now.After(cert.NotAfter):
		return subject + " expired at " + expiry
	case now.Before(cert.NotBefore):
		return subject + " is not valid before " + cert.NotBefore.UTC().Format(time.RFC3339)
	case cert.NotAfter.Sub(now) < min(cert.NotAfter.Sub(cert.NotBefore)/expiryShare, longestExpiryWarning):
		return subject + " expires at " + expiry
	}
	return ""
}
