package wire

import "bytes"

// Login is a kind of authentication that belongs to a connection, not to a
// request: the endpoint serves all that follows on it as that user (RFC 4559,
// section 6).
type Login uint8

// The kinds of login.
const (
	NoLogin   Login = iota
	Negotiate       // usually complete in one request
	NTLM            // takes several requests on one connection
)

// ntlmToken is how the signature "NTLMSSP" begins in base64.
const ntlmToken = "TlRMTVNT"

// LoginOf returns the login that a request's fields begin or continue.
func LoginOf(fields Fields) Login {
	login := NoLogin
	for i := range fields {
		if f := &fields[i]; f.Kind == Authorization || f.Kind == ProxyAuthorization {
			login = max(login, parseLogin(f.Value))
		}
	}
	return login
}

// ContinuesLogin reports whether a response's fields challenge with a token, and
// so ask for the next step of a login. A bare scheme only offers a new one.
func ContinuesLogin(fields Fields) bool {
	for _, f := range fields {
		if !EqualFold(f.Name, "www-authenticate") && !EqualFold(f.Name, "proxy-authenticate") {
			continue
		}
		for rest := f.Value; len(rest) > 0; {
			var challenge []byte
			challenge, rest = CutItem(rest)
			if parseLogin(challenge) != NoLogin && bytes.IndexByte(challenge, ' ') > 0 {
				return true
			}
		}
	}
	return false
}

// LoginForm returns a request's credentials without their tokens. It is the
// same for each step of one login.
func LoginForm(fields Fields) string {
	var form []byte
	for _, f := range fields {
		if f.Kind == Authorization || f.Kind == ProxyAuthorization {
			schemeEnd := bytes.IndexByte(f.Value, ' ') + 1
			form = append(append(form, f.Name...), f.Value[:schemeEnd]...)
		}
	}
	return string(bytes.ToLower(form))
}

func parseLogin(credentials []byte) Login {
	switch {
	case HasPrefixFold(credentials, "NTLM"):
		return NTLM
	case HasPrefixFold(credentials, "Negotiate"):
		if HasPrefixFold(Trim(credentials[len("Negotiate"):]), ntlmToken) {
			return NTLM // Windows falls back on it under this name
		}
		return Negotiate
	case HasPrefixFold(credentials, "Kerberos"), HasPrefixFold(credentials, "Nego2"):
		return Negotiate
	}
	return NoLogin
}
