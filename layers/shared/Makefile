# `sam build` runs this from the top of the repository. Its own Python builder would ship no bytecode.

build-Layer:
	python3.13 -P layers/shared/dayroll/project/layer.py "$(ARTIFACTS_DIR)"
