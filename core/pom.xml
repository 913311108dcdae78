<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.gpunode</groupId>
    <artifactId>gpunode</artifactId>
    <version>${revision}</version>
  </parent>
  <artifactId>gpunode-core</artifactId>
  <description>Every decision that gpunode makes, as functions with no I/O</description>

  <dependencies>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-crds</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.yaml</groupId>
      <artifactId>snakeyaml</artifactId>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- The tests of the other modules use these tests' fixtures. The jar is needed even when tests are skipped. -->
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>test-jar</goal>
            </goals>
            <configuration>
              <skip>false</skip>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- 'make test' activates this. It is off by default, so that a run of a few tests does not fail the check. -->
    <profile>
      <id>coverage</id>
      <build>
        <plugins>
          <plugin>
            <groupId>org.jacoco</groupId>
            <artifactId>jacoco-maven-plugin</artifactId>
            <executions>
              <execution>
                <id>instrument</id>
                <goals>
                  <goal>prepare-agent</goal>
                </goals>
                <configuration>
                  <append>false</append>
                  <includes>
                    <include>dev.gpunode.core.*</include>
                  </includes>
                </configuration>
              </execution>
              <!-- Only this module's unit tests count. The report is target/site/jacoco/index.html. -->
              <execution>
                <id>require-coverage</id>
                <phase>prepare-package</phase>
                <goals>
                  <goal>report</goal>
                  <goal>check</goal>
                </goals>
                <configuration>
                  <rules>
                    <rule>
                      <element>BUNDLE</element>
                      <limits>
                        <limit>
                          <counter>LINE</counter>
                          <value>COVEREDRATIO</value>
                          <minimum>0.90</minimum>
                        </limit>
                      </limits>
                    </rule>
                  </rules>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
