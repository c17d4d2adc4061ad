from shutterline.models.cli import main

main()
