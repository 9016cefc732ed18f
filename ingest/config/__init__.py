"""Settings in git: projects, policies, channels and groups' roles, as one YAML file."""
