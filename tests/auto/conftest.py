from support.file_fixtures import command, made, own_folder  # noqa: F401
