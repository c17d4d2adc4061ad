from shutterline.server.cli import main

main()
