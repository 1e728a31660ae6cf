"""Views choose, sort and cut rows once; renderers only lay them out."""
