-- One column for each member of the envelope.
CREATE TABLE events (
    received DateTime64(3, 'UTC'),
    client   String,
    headers  Map(String, String),
    signal   String -- read it with JSONExtractString(signal, 'name')
) ENGINE = MergeTree ORDER BY received;
