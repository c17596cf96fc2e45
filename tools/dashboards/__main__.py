from tools.dashboards import FOLDERS, files

for folder in FOLDERS:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files().items():
        (folder / name).write_text(text, encoding="utf-8")
