"""`lightrec serve`: a run over HTTP. It needs the extra `serve`."""
