package files

import (
	"path"
	"strings"
)

// typeOf returns the media type of a file's name, or "" if the name does not tell.
// The table is gw's own, so that a site is the same on every machine.
func typeOf(name string) string { return types[strings.ToLower(path.Ext(name))] }

var types = func() map[string]string {
	byExtension := map[string]string{}
	for mediaType, extensions := range map[string]string{
		"text/html": "html htm shtml", "text/css": "css", "text/javascript": "js mjs cjs", "text/plain": "txt text log",
		"text/csv": "csv", "text/tab-separated-values": "tsv", "text/markdown": "md markdown", "text/xml": "xml xsl",
		"text/calendar": "ics", "text/vcard": "vcf", "text/vtt": "vtt",

		"application/json": "json map", "application/manifest+json": "webmanifest", "application/ld+json": "jsonld",
		"application/geo+json": "geojson", "application/x-ndjson": "ndjson jsonl", "application/yaml": "yaml yml", "application/toml": "toml",
		"application/xhtml+xml": "xhtml", "application/xslt+xml": "xslt", "application/atom+xml": "atom", "application/rss+xml": "rss",
		"application/rdf+xml": "rdf", "application/gpx+xml": "gpx", "application/vnd.google-earth.kml+xml": "kml",
		"application/wasm": "wasm", "application/pdf": "pdf", "application/postscript": "ps eps", "application/rtf": "rtf", "application/epub+zip": "epub",

		"font/woff": "woff", "font/woff2": "woff2", "font/ttf": "ttf", "font/otf": "otf", "font/collection": "ttc", "application/vnd.ms-fontobject": "eot",

		"image/png": "png", "image/apng": "apng", "image/jpeg": "jpg jpeg jfif", "image/gif": "gif", "image/webp": "webp", "image/avif": "avif",
		"image/jxl": "jxl", "image/heic": "heic", "image/heif": "heif", "image/svg+xml": "svg", "image/bmp": "bmp", "image/tiff": "tif tiff",
		"image/vnd.microsoft.icon": "ico", "model/gltf+json": "gltf", "model/gltf-binary": "glb", "model/vnd.usdz+zip": "usdz",

		"audio/mpeg": "mp3", "audio/mp4": "m4a", "audio/aac": "aac", "audio/ogg": "ogg oga opus", "audio/wav": "wav", "audio/flac": "flac",
		"audio/webm": "weba", "audio/midi": "mid midi", "video/mp4": "mp4 m4v", "video/webm": "webm", "video/ogg": "ogv", "video/mpeg": "mpg mpeg",
		"video/quicktime": "mov", "video/matroska": "mkv", "video/x-msvideo": "avi", "video/3gpp": "3gp", "video/mp2t": "ts", "video/iso.segment": "m4s",
		"application/vnd.apple.mpegurl": "m3u8", "application/dash+xml": "mpd",

		"application/zip": "zip", "application/gzip": "gz tgz", "application/zstd": "zst", "application/x-xz": "xz", "application/x-bzip2": "bz2",
		"application/x-tar": "tar", "application/x-7z-compressed": "7z", "application/vnd.rar": "rar", "application/java-archive": "jar",
		"application/vnd.android.package-archive": "apk", "application/vnd.debian.binary-package": "deb", "application/x-xpinstall": "xpi",
		"application/vnd.apple.pkpass": "pkpass", "application/x-apple-aspen-config": "mobileconfig",
		"application/x-x509-ca-cert": "crt der", "application/pkix-cert": "cer", "application/pkix-crl": "crl",
		"application/octet-stream": "bin br dll dmg exe img iso msi rpm",

		"application/msword": "doc", "application/vnd.ms-excel": "xls", "application/vnd.ms-powerpoint": "ppt",
		"application/vnd.openxmlformats-officedocument.wordprocessingml.document":   "docx",
		"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet":         "xlsx",
		"application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
		"application/vnd.oasis.opendocument.text":                                   "odt",
		"application/vnd.oasis.opendocument.spreadsheet":                            "ods",
		"application/vnd.oasis.opendocument.presentation":                           "odp",
	} {
		if strings.HasPrefix(mediaType, "text/") {
			mediaType += "; charset=utf-8"
		}
		for extension := range strings.FieldsSeq(extensions) {
			byExtension["."+extension] = mediaType
		}
	}
	return byExtension
}()
