package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Compress says which responses are compressed, with zstd, brotli or gzip.
type Compress struct {
	// Types are the media types to compress, such as text/*. The default is text, JSON, XML, JavaScript, SVG, WebAssembly and uncompressed
	// fonts.
	Types []string `key:"types"`
	// MinBytes is the smallest body that is compressed, where its length is known.
	MinBytes Size `key:"min_bytes" default:"1KiB" max:"1GiB"`
}

// Files serves the files of a folder.
type Files struct {
	// Dir is the folder.
	Dir string `key:"dir" file:"true" written:"true"`
	// Fallback is the page for paths that name no file, such as /index.html for a single-page app.
	Fallback string `key:"fallback"`
	// FallbackPool names the pool that gets each request that names no file, in place of Fallback.
	FallbackPool string `key:"fallback_pool"`
}

func (v *validator) files(key string, f *Files) {
	v.required(key+".dir", f.Dir)
	if f.FallbackPool != "" {
		v.refer(key+".fallback_pool", "pool", f.FallbackPool, v.poolNames)
		unused(v, key, *f, "with fallback_pool", "fallback")
	}
	if f.Fallback != "" && (!strings.HasPrefix(f.Fallback, "/") || strings.Contains(f.Fallback, "/.") || strings.HasSuffix(f.Fallback, "/")) {
		v.fail(key+".fallback", "is the path of a file inside dir, such as /index.html")
	}
}

func (v *validator) content(key string, r *Route) {
	if r.Compress != nil {
		for i, name := range r.Compress.Types {
			kind, subtype, _ := strings.Cut(name, "/")
			if kind == "" || subtype == "" || strings.ContainsAny(name, "; ,") || strings.Contains(strings.TrimSuffix(name, "/*"), "*") {
				v.fail(item(key+".compress.types", i), "is a media type such as application/json, or a family such as text/*")
			}
		}
	}
	for _, status := range slices.Sorted(maps.Keys(r.ErrorPages)) {
		if n, err := strconv.Atoi(status); err != nil || n < 400 || n > 599 || len(status) != 3 {
			v.fail(key+".error_pages."+status, "the key is one status from 400 to 599")
		}
	}
}
