"""Views choose what to show; renderers and pages lay it out."""
