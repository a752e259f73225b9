"""Model files. ``model_file`` saves and loads the structs of ``kinds``, in an ``archive``."""
