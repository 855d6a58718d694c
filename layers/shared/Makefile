# Run by `sam build`, whose own Python builder would ship no bytecode.

SITE = $(ARTIFACTS_DIR)/python

build-Layer:
	python3.13 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
		--only-binary=:all: --platform manylinux2014_x86_64 --platform manylinux_2_28_x86_64 \
		--requirement requirements.txt --target "$(SITE)"
	cp -R dayroll "$(SITE)"
	cd "$(SITE)" && rm -rf bin dayroll/cli dayroll/console dayroll/local
	# Zipping changes file times, so bytecode that checked them would be thrown away.
	python3.13 -m compileall -q -f -j 0 -s "$(ARTIFACTS_DIR)" -p /opt \
		--invalidation-mode unchecked-hash "$(SITE)"
