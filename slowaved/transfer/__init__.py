"""Moving memory in and out: Markdown, transcripts, Slowave's database and our own export."""
