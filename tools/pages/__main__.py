from tools.pages import write

write()
