"""The job around the verifier: files of examples, journals, clusters, figures and gates."""
