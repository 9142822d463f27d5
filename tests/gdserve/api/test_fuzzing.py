from bench.fuzz import fuzz


def test_generated_requests_meet_no_server_error_and_no_reply_breaks_its_schema(launch):
    server = launch().start()
    report = fuzz(server, examples=8, seed=1)
    assert report.returncode == 0, report.stdout
    assert "fault=" not in server.log
