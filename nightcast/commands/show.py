import click


@click.command()
@click.argument("source", metavar="DIR|CONFIG.yaml")
@click.argument("series")
def command(source: str, series: str) -> None:
    """DIR is a run's folder. SERIES is a name, or a part that only one name has."""
    from nightcast.tasks.published import Published
    from nightcast.tasks.report.results import Results
    from nightcast.tasks.report.terminal import series_text
    from nightcast.tasks.storage.owned import settled

    with settled(folder := Published.of(source).now()):
        print(series_text(Results.read(folder), series))
