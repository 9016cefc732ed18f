def run_waiting_upload() -> bool:
    return False
